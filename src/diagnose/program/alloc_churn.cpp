#include <algorithm>

#include "diagnose/environment.hpp"
#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Fewer are a program moving from one phase to the next.
constexpr std::uint64_t fewest_calls = 10;

const char* advice_for(Framework framework) {
  switch (framework) {
    case Framework::pytorch:
      return "Do not call torch.cuda.empty_cache() in the loop. If it does not, memory is nearly "
             "full: use a smaller batch, "
             "or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    case Framework::cupy:
      return "Leave CuPy's memory pool on, and do not call free_all_blocks() in the loop.";
    case Framework::numba:
      return "Make the device arrays once, before the loop, and pass those to the kernel.";
    case Framework::cuda:
      return "Allocate once and reuse, or use cudaMallocAsync with a release threshold.";
    default:
      return "Use the framework's default allocator, which keeps what it has allocated.";
  }
}

Verdict judge(const Subject& subject) {
  const record::Stall& stall = subject.work.stalls.reallocations;
  if (stall.count < fewest_calls ||
      numeric_variable(subject.record, "PYTORCH_NO_CUDA_MEMORY_CACHING") > 0)
    return std::nullopt;
  const std::vector<SiteShare> sites = sites_of(stall);
  return with_sites(
      {.summary = fmt::format("The GPU waits while memory is freed and allocated again{}.",
                              from(sites, "at")),
       .evidence = {fmt::format("{} such calls, above all {}, take {} each.", stall.count,
                                stall.name.value_or("allocations"),
                                time_text(stall.seconds / static_cast<double>(stall.count)))},
       .fix = advice_for(framework_of(subject)),
       .seconds_lost = stall.seconds + launches_delayed_by_reallocation(subject)},
      sites);
}

}  // namespace

const ProgramRule alloc_churn{
    .id = "alloc-churn", .judge = judge, .implied_by = {&autotuning, &recompiling}};

}  // namespace gpuwhy::diagnose::traced
