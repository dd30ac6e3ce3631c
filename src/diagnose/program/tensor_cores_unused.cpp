#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// A shorter product is bound by latency or memory, on any unit.
constexpr double least_mean_seconds = 30e-6;
// Data-centre GPUs, whose capability ends in .0, multiply about 8 times as fast in TF32 as in
// single precision. Others reach about 4 times, in half precision.
constexpr double data_centre_gain = 8, other_gain = 4;

std::string mixed_precision_line(Trainer trainer, bool has_bfloat) {
  if (trainer == Trainer::transformers)
    return fmt::format("TrainingArguments(..., {}=True)", has_bfloat ? "bf16" : "fp16");
  if (trainer == Trainer::lightning)
    return fmt::format(R"(Trainer(..., precision="{}-mixed"))", has_bfloat ? "bf16" : "16");
  return fmt::format(R"(with torch.autocast("cuda", torch.{}): ...)",
                     has_bfloat ? "bfloat16" : "float16");
}

void advise(const Subject& subject, bool has_tf32, bool in_convolutions, Finding& finding) {
  const Framework framework = framework_of(subject);
  const char* half = has_tf32 ? "bfloat16" : "float16";
  finding.fix = has_tf32 ? "Allow TF32, or for more compute in bfloat16."
                         : "Compute in float16, and scale the loss when training.";
  finding.fix += " This rounds the inputs to fewer digits, so results change slightly";
  if (framework == Framework::pytorch) {
    if (has_tf32)
      finding.code = {in_convolutions ? "torch.backends.cudnn.allow_tf32 = True"
                                      : R"(torch.set_float32_matmul_precision("high"))"};
    finding.code.push_back(mixed_precision_line(trainer_of(subject), has_tf32));
  } else if (framework == Framework::jax && has_tf32) {
    finding.code = {R"(jax.config.update("jax_default_matmul_precision", "tensorfloat32"))"};
  } else if (framework == Framework::tensorflow) {
    finding.code = {fmt::format(R"(keras.mixed_precision.set_global_policy("mixed_{}"))", half)};
  } else if (framework == Framework::cupy && has_tf32) {
    finding.commands = {"CUPY_TF32=1 YOUR_PROGRAM"};
  } else if (framework == Framework::cuda && has_tf32 && !in_convolutions) {
    finding.code = {"cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);"};
  }
  finding.fix += finding.code.empty() && finding.commands.empty() ? "." : ":";
}

/// Where cuDNN may use TF32, it still has plain kernels for some shapes, such as three channels.
bool convolves_in_tf32(const record::Profile& work) {
  double all = 0;
  double in_tf32 = 0;
  for (const record::KernelUse& kernel : work.kernels) {
    if (record::classify_kernel(kernel.name).job != record::Job::convolution) continue;
    all += kernel.use.seconds;
    if (text::has(kernel.name, "tf32")) in_tf32 += kernel.use.seconds;
  }
  return 10 * in_tf32 > all;
}

/// cuDNN's Winograd and FFT convolutions are three transforms around one plain product.
bool products_are_cudnns(const record::Profile& work) {
  std::uint64_t transforms = 0;
  std::uint64_t products = 0;
  for (const record::KernelUse& kernel : work.kernels) {
    const record::KernelClass kind = record::classify_kernel(kernel.name);
    if (kind.job == record::Job::product && kind.without_tensor_cores) products += kernel.use.count;
    if (text::has_any(kernel.name, {"winograd_nonfused", "fft2d_"})) transforms += kernel.use.count;
  }
  return 3 * products <= transforms;
}

Verdict judge(const Subject& subject) {
  const Gpu* gpu = subject.gpu();
  if (gpu == nullptr) return std::nullopt;
  const std::string capability = gpu->compute_capability.value_or("");
  const long major = std::strtol(capability.c_str(), nullptr, 10);
  // Some cards of capability 7.5 lack tensor cores, and nothing but their names says so.
  if (major < 7 || text::has_any(gpu->model(), {"GTX", "T400", "T500", "T550", "T600", "T1000",
                                                "T1200", "T2000", "MX4", "MX5"}))
    return std::nullopt;
  const double gain = capability.ends_with(".0") && major < 12 ? data_centre_gain : other_gain;
  const bool tf32_allowed = convolves_in_tf32(subject.work);
  const auto convolves = [by_cudnn =
                              products_are_cudnns(subject.work)](const record::KernelUse& kernel) {
    return by_cudnn || record::classify_kernel(kernel.name).job == record::Job::convolution;
  };
  const KernelLoss loss = sum_over_kernels(subject, [&](const record::KernelUse& kernel) {
    const record::KernelClass kind = record::classify_kernel(kernel.name);
    const bool could = kind.without_tensor_cores && kernel.use.mean() >= least_mean_seconds &&
                       !(tf32_allowed && convolves(kernel));
    return could ? kernel.use.exposed_seconds * (1 - 1 / gain) : 0;
  });
  if (loss.worst == nullptr) return std::nullopt;
  const auto counters = counters_of(subject);
  // Tensor cores that are busier than all the other kernels could keep them belie the names.
  if (counters && counters->tensor > 1.05 - loss.taken / subject.work.budget.kernels)
    return std::nullopt;

  const bool in_convolutions = convolves(*loss.worst);
  Finding finding{
      .summary = fmt::format("{}{} run in single precision, without the tensor cores.",
                             in_convolutions ? "Convolutions" : "Matrix products", loss.origin()),
      .evidence = {fmt::format("They take {}, in {}; tensor cores are about {} as fast.",
                               each_step(subject, loss.taken), loss.subject(), times_text(gain))},
      .seconds_lost = loss.seconds,
      .sites = loss.sites};
  if (counters)
    finding.evidence.push_back(fmt::format("The GPU's counters show the tensor cores {} active.",
                                           share_text(counters->tensor)));
  if (major >= 8 && gain == other_gain)
    finding.evidence.emplace_back("That is in half precision; on this GPU, TF32 gains much less.");
  advise(subject, major >= 8, in_convolutions, finding);
  // The line that reaches the estimate comes first.
  if (gain == other_gain) std::ranges::reverse(finding.code);
  return finding;
}

}  // namespace

const ProgramRule tensor_cores_unused{.id = "tensor-cores-unused",
                                      .judge = judge,
                                      .extent = Extent::loops_or_other_work,
                                      .least_share = 0.1,
                                      .implied_by = {&autotuning}};

}  // namespace gpuwhy::diagnose::traced
