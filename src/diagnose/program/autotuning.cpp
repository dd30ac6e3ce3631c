#include <algorithm>
#include <utility>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/sites.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

/// A program that times its own layers runs the same kernels in every step. A search does not.
bool tries_kernels(const Subject& subject) {
  constexpr std::size_t fewest_candidates = 4;
  const auto uneven =
      std::ranges::count_if(subject.work.kernels, [&](const record::KernelUse& kernel) {
        return record::classify_kernel(kernel.name).from_library &&
               kernel.use.count % subject.steps() != 0;
      });
  return std::cmp_greater_equal(uneven, fewest_candidates);
}

/// The lines that called a kernel under @triton.autotune, which then timed it.
std::vector<SiteShare> triton_searches(const Subject& subject) {
  const std::vector<SiteShare> sites = sites_of(subject.work.stalls.waits, is_tritons_search);
  return sites.empty() ? sites_of(subject.work.stalls.compiling, is_tritons_search) : sites;
}

Verdict judge(const Subject& subject) {
  const std::vector<SiteShare> by_triton = triton_searches(subject);
  const record::Stall& stall = subject.work.stalls.tuning;
  if (stall.count < record::fewest_searches || subject.steps() == 0 ||
      (by_triton.empty() && !tries_kernels(subject)))
    return std::nullopt;
  const KernelLoss convolutions = sum_over_kernels(subject, [](const record::KernelUse& kernel) {
    return record::classify_kernel(kernel.name).job == record::Job::convolution
               ? kernel.use.exposed_seconds
               : 0;
  });
  const bool by_cudnn = convolutions.seconds > subject.work.budget.kernels / 5;
  const bool is_tritons = !by_triton.empty();
  const std::vector<SiteShare>& sites = is_tritons ? by_triton : convolutions.sites;
  Finding finding{
      .summary = fmt::format("{} times its candidate kernels again and again within the loop{}.",
                             is_tritons ? "Triton"
                             : by_cudnn ? "cuDNN"
                                        : "A library",
                             from(sites)),
      .evidence = {fmt::format("It searches in {} of {} steps, for {} each time. It does so for "
                               "every new shape of input.",
                               stall.count, subject.steps(),
                               time_text(stall.seconds / static_cast<double>(stall.count)))},
      .fix = "Pad the inputs to a few shapes, or tune once and keep the result.",
      .seconds_lost = std::min(stall.seconds, subject.work.budget.total()),
      .sites = sites};
  if (is_tritons) {
    finding.fix =
        "Take the sizes that change out of the key of @triton.autotune, or round them to a few "
        "values.";
  } else if (by_cudnn && framework_of(subject) == Framework::pytorch) {
    finding.fix = "Pad the inputs to a few shapes, or turn the search off:";
    finding.code = {"torch.backends.cudnn.benchmark = False"};
  }
  return finding;
}

}  // namespace

const ProgramRule autotuning{.id = "autotuning", .judge = judge, .implied_by = {&recompiling}};

}  // namespace gpuwhy::diagnose::traced
