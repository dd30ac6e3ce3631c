#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Kernels that keep the double-precision units this busy are bound by them.
constexpr double least_activity = 0.3;
// Where the rates differ by more, even simple kernels are bound by those units.
constexpr int ratio_of_data_centre = 4;
// Memory soon limits a kernel that arithmetic no longer does.
constexpr double largest_gain = 8;
// A shorter kernel is bound by latency, in any precision.
constexpr double least_mean_seconds = 10e-6;

const char* advice_for(Framework framework) {
  switch (framework) {
    case Framework::numba:
      return "A Python number such as 0.5 is a double, and makes the arithmetic around it double: "
             "write numba.float32(0.5), and use float32 arrays.";
    case Framework::pytorch:
      return "Tensors made from NumPy arrays are float64: call .float() on them and on the model.";
    case Framework::cupy:
      return "CuPy's arrays are float64 by default: make them with dtype=cupy.float32.";
    case Framework::jax:
      return "Leave jax_enable_x64 off, or make the arrays with dtype=jnp.float32.";
    default:
      return "Use float, with literals such as 0.5f and functions such as expf.";
  }
}

/// A profile does not give the ratio. Since Maxwell it is 32 or more, except on the data-centre
/// GPUs, whose capability ends in .0.
int least_ratio(const Gpu* gpu) {
  constexpr int maxwell = 5, first_other_with_zero = 11, of_others = 32;
  if (gpu == nullptr) return 2;
  if (gpu->double_ratio) return std::max(*gpu->double_ratio, 2);
  if (!gpu->compute_capability || gpu->generation() < maxwell) return 2;
  const bool data_centre = gpu->compute_capability->ends_with(".0") &&
                           gpu->generation() > maxwell && gpu->generation() < first_other_with_zero;
  return data_centre ? 2 : of_others;
}

bool multiplies(const record::KernelClass& kind) {
  return kind.job == record::Job::product || kind.job == record::Job::convolution;
}

Verdict judge(const Subject& subject) {
  const Gpu* gpu = subject.gpu();
  const int ratio = least_ratio(gpu);
  const auto counters = counters_of(subject);
  const bool counted = counters && counters->fp64 >= least_activity;
  // cuDNN uses TF32 by default.
  const auto gains_tensor_cores = [&](const record::KernelClass& kind) {
    constexpr int ampere = 8;
    return kind.job == record::Job::convolution && gpu != nullptr && gpu->generation() >= ampere;
  };
  const KernelLoss loss = sum_over_kernels(subject, [&](const record::KernelUse& kernel) {
    const record::KernelClass kind = record::classify_kernel(kernel.name);
    // A user's kernel may compute in doubles whatever its arguments, and a compiler's has no type
    // in its name. Only the counters show those.
    const bool bound =
        kind.doubles ? multiplies(kind) || counted || (!counters && ratio > ratio_of_data_centre)
                     : counted && (!kind.from_library || kind.compiled);
    // A library's other kernels only move half the bytes.
    const double of_arithmetic = multiplies(kind) || counted || !kind.from_library
                                     ? std::min<double>(ratio, largest_gain)
                                     : 2;
    const double gain = gains_tensor_cores(kind) ? largest_gain : of_arithmetic;
    return bound && kernel.use.mean() >= least_mean_seconds
               ? kernel.use.exposed_seconds * (1 - 1 / gain)
               : 0;
  });
  if (loss.worst == nullptr) return std::nullopt;
  // Without counters, only its name speaks of the arithmetic.
  const record::KernelClass worst = record::classify_kernel(loss.worst->name);
  const bool uncertain = !counted && !multiplies(worst);
  Finding finding{
      .summary = fmt::format("The arithmetic is in double precision in {}{}.", loss.subject(),
                             loss.sites.empty() ? "" : ", launched" + loss.origin()),
      .evidence = {fmt::format("That takes {}. This GPU is {}{} as fast in single precision.",
                               each_step(subject, loss.taken),
                               gpu != nullptr && gpu->double_ratio ? "" : "at least ",
                               times_text(ratio))},
      .fix = fmt::format("If 7 digits are enough; results will change. {}",
                         advice_for(framework_of(subject))),
      .seconds_lost = loss.seconds,
      .upper_bound = uncertain,
      // A solver that is written in doubles means it. Floats may do no more than halve the time.
      .may_be_fault = (framework_of(subject) != Framework::cuda || !worst.doubles) &&
                      (!uncertain || 2 * loss.taken >= untraced_seconds(subject)),
      .sites = loss.sites};
  if (gains_tensor_cores(worst))
    finding.evidence.emplace_back("Convolutions then get the tensor cores as well.");
  if (counted)
    finding.evidence.push_back(fmt::format(
        "Its counters show the double-precision units {} active.", share_text(counters->fp64)));
  return finding;
}

}  // namespace

const ProgramRule double_precision{.id = "double-precision",
                                   .judge = judge,
                                   .extent = Extent::loops_or_other_work,
                                   .least_share = 0.1};

}  // namespace gpuwhy::diagnose::traced
