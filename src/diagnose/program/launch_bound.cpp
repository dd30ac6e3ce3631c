#include <algorithm>

#include "diagnose/environment.hpp"
#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/side_effects.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Fewer are too few to make a graph of.
constexpr std::uint64_t fewest_launches = 30;
// A jitted function is one launch, or a few.
constexpr std::uint64_t launches_of_jitted_step = 8;

/// Libraries choose their kernels by shape, so changing shapes spread their time over rare ones.
bool shapes_change(const Subject& subject) {
  constexpr double least_share = 0.3;
  constexpr int fewest_kernels = 3;
  double all = 0;
  double rare = 0;
  int rare_kernels = 0;
  std::uint64_t rare_launches = 0;
  for (const record::KernelUse& kernel : subject.work.kernels) {
    const record::Job job = record::classify_kernel(kernel.name).job;
    if (job != record::Job::product && job != record::Job::convolution) continue;
    all += kernel.use.seconds;
    if (2 * kernel.use.count >= subject.steps()) continue;
    rare += kernel.use.seconds;
    ++rare_kernels;
    rare_launches += kernel.use.count;
  }
  // Those of an outer loop are rare too, but leave most steps without any.
  return rare_kernels >= fewest_kernels && 2 * rare_launches >= subject.steps() &&
         rare > least_share * all;
}

/// A step that reads values all along, to choose experts or to pick out rows, cannot be captured.
bool advise_batching(const Subject& subject, Finding& finding) {
  const std::uint64_t waits = subject.work.stalls.waits.count;
  if (subject.steps() == 0 || waits < many_waits * subject.steps()) return false;
  finding.fix = fmt::format(
      "A CUDA graph cannot hold the {} waits for the GPU in each step. If a Python loop goes over "
      "rows, classes or experts there, do their work in one batched operation; or use larger "
      "batches.",
      waits / subject.steps());
  return true;
}

void advise_pytorch(const Subject& subject, Finding& finding) {
  if (std::ranges::any_of(subject.work.kernels, [](const record::KernelUse& kernel) {
        return text::has(kernel.name, "vllm::");
      })) {
    finding.fix =
        "vLLM replays CUDA graphs unless it is told not to: remove enforce_eager=True or "
        "--enforce-eager. If neither is set, these batches are larger than the sizes that it has "
        "captured.";
    return;
  }
  const bool generates =
      std::ranges::any_of(subject.work.stalls.launches.sites, [](const record::Site& site) {
        return site.share > 0.3 && site.package == "transformers" &&
               site.calling.value_or("").ends_with(".generate");
      });
  // Waits outside the model are no obstacle to a graph of it.
  const auto& waits = subject.work.stalls.waits.sites;
  const bool model_waits = !waits.empty() && is_within_model(waits.front());
  if (!generates && model_waits && advise_batching(subject, finding)) return;
  if (!generates && shapes_change(subject)) {
    finding.fix =
        "The kernels differ from step to step, so the inputs probably change in shape, and "
        "libraries plan anew for each. Pad them to a few shapes, or use larger batches.";
    return;
  }
  if (is_compiled(subject)) {
    finding.fix =
        "Let the compiled model replay a CUDA graph, which needs inputs of few different shapes:";
  } else {
    finding.fix =
        "Replay the kernels as one CUDA graph, which needs inputs of few different shapes; or use "
        "larger batches:";
  }
  finding.code = {R"(model = torch.compile(model, mode="reduce-overhead"))"};
  if (!generates || trains(subject.work)) return;
  finding.fix =
      "Replay each step as one CUDA graph, or use larger batches. For generate(), a cache of fixed "
      "size allows that:";
  finding.code = {R"(model.generation_config.cache_implementation = "static")",
                  R"(model.forward = torch.compile(model.forward, mode="reduce-overhead"))"};
}

void advise_cupy(const Subject& subject, Finding& finding) {
  const auto& sites = subject.work.stalls.launches.sites;
  double in_routines = 0;
  for (const record::Site& site : sites) in_routines += site.package == "cupyx" ? site.share : 0;
  if (in_routines > 0.5) {
    finding.fix =
        "Most come from within cupyx's routines, which cannot be fused. Give those larger arrays, "
        "or call them less often; an iterative solver needs fewer launches with a preconditioner.";
    return;
  }
  if (advise_batching(subject, finding)) return;
  finding.fix =
      "Work on larger arrays, capture the step with stream.begin_capture(), or fuse its "
      "element-wise operations:";
  finding.code = {"step = cupy.fuse(step)"};
}

void advise(const Subject& subject, Finding& finding) {
  const Framework framework = framework_of(subject);
  const bool few = subject.steps() > 0 &&
                   subject.work.stalls.launches.count < launches_of_jitted_step * subject.steps();
  // Only jitted functions of many operations are replayed as graphs.
  if (framework == Framework::jax && (few || uses_graphs(subject))) {
    finding.fix = "Run several steps in one jitted call with jax.lax.scan, or use larger batches.";
  } else if (framework == Framework::jax) {
    finding.fix =
        fmt::format("{} the whole step, with any optimizer's update, into one call:",
                    subject.steps() > 0 ? "Compile" : "Unless it does so already, compile");
    finding.code = {"step = jax.jit(step)"};
  } else if (uses_graphs(subject)) {
    finding.fix =
        "These launches are the ones outside the replayed part. Move them into it, or do more work "
        "in each step.";
  } else if (framework == Framework::pytorch) {
    advise_pytorch(subject, finding);
  } else if (framework == Framework::tensorflow) {
    finding.fix = "Compile the whole step into one call:";
    finding.code = {"step = tf.function(step, jit_compile=True)"};
  } else if (framework == Framework::cupy) {
    advise_cupy(subject, finding);
  } else if (framework == Framework::numba) {
    finding.fix =
        "Do more in each launch: move the loop into the kernel, or give it many inputs at once.";
  } else {
    finding.fix =
        "Capture the sequence in a CUDA graph with cudaStreamBeginCapture and replay it, or fuse "
        "the kernels.";
  }
}

Verdict judge(const Subject& subject) {
  const record::Stall& stall = subject.work.stalls.launches;
  if (stall.count < fewest_launches || !gaps_are_real(subject) ||
      numeric_variable(subject.record, "CUDA_LAUNCH_BLOCKING") > 0)
    return std::nullopt;
  const Loss loss = launch_loss(subject);
  const std::vector<SiteShare> sites = sites_outside_model(stall);
  Finding finding{.summary = fmt::format("Kernels finish faster than the host can launch them{}.",
                                         sites.empty() ? "" : "," + from(sites, "at")),
                  .evidence = {fmt::format(
                      "The GPU idles {} before each of {}; the mean kernel runs {}.",
                      time_text(loss.seconds / static_cast<double>(stall.count)),
                      subject.steps() > 0 && stall.count >= 2 * subject.steps()
                          ? fmt::format("{} launches a step", stall.count / subject.steps())
                          : fmt::format("{} launches", stall.count),
                      time_text(mean_kernel_seconds(subject.work)))},
                  .seconds_lost = (loss.seconds - launches_delayed_by_reallocation(subject) -
                                   launches_between_reads(subject)) *
                                  (1 - starved_share(subject)),
                  .upper_bound = loss.uncertain};
  if (!blame_anomaly_detection(subject, finding)) advise(subject, finding);
  return with_sites(std::move(finding), sites);
}

}  // namespace

// The tracer's own cost lies in the same gaps, and is known only roughly.
const ProgramRule launch_bound{
    .id = "launch-bound", .judge = judge, .least_share = 0.1, .implied_by = {&autotuning}};

}  // namespace gpuwhy::diagnose::traced
