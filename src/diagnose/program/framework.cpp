#include "diagnose/program/framework.hpp"

#include <algorithm>
#include <map>

#include "diagnose/program/losses.hpp"
#include "diagnose/system_advice.hpp"
#include "record/kernel_class.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

using text::has_any;

Framework framework_of(const record::Site& site) {
  const std::string package = site.package.value_or("");
  if (text::is_any(package, {"torch", "transformers", "diffusers"}) ||
      site.where.starts_with("aten::"))
    return Framework::pytorch;
  if (package == "jax") return Framework::jax;
  if (package == "tensorflow") return Framework::tensorflow;
  if (package == "cupy") return Framework::cupy;
  return package.starts_with("numba") ? Framework::numba : Framework::cuda;
}

}  // namespace

Framework framework_of(const std::string& kernel) {
  if (has_any(kernel, {"at::native", "at_cuda_detail", "triton_", "pytorch_flash"}))
    return Framework::pytorch;
  if (has_any(kernel, {"cudapy", "[abi:v"})) return Framework::numba;
  if (has_any(kernel, {"cupy_"})) return Framework::cupy;
  if (has_any(kernel, {"tensorflow::", "_GPU_DT_", "EigenMetaKernel"}))
    return Framework::tensorflow;
  return record::classify_kernel(kernel).compiled ? Framework::jax : Framework::cuda;
}

Framework framework_of(const Subject& subject) {
  for (const record::Profile* work :
       {&subject.work, static_cast<const record::Profile*>(&subject.program)}) {
    std::map<Framework, double> weights;
    for (const record::KernelUse& kernel : work->kernels)
      weights[framework_of(kernel.name)] += static_cast<double>(kernel.use.count);
    for (const record::Stall* stall :
         {&work->stalls.launches, &work->stalls.waits, &work->stalls.host_work,
          &work->stalls.pauses, &work->stalls.compiling}) {
      for (const record::Site& site : stall->sites) weights[framework_of(site)] += site.share;
    }
    weights.erase(Framework::cuda);
    if (!weights.empty())
      return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })
          ->first;
  }
  const bool profiled = std::ranges::count(subject.record.sources, record::torch_source) > 0;
  return profiled ? Framework::pytorch : Framework::cuda;
}

Trainer trainer_of(const record::Site& site) {
  const std::string package = site.package.value_or("");
  if (package == "transformers" && site.calling == "trainer.train") return Trainer::transformers;
  return package.ends_with("lightning") && site.calling == "trainer.fit" ? Trainer::lightning
                                                                         : Trainer::none;
}

Trainer trainer_of(const Subject& subject) {
  const record::Stalls& stalls = subject.work.stalls;
  for (const record::Stall* stall :
       {&stalls.launches, &stalls.waits, &stalls.small_copies, &stalls.host_work}) {
    for (const record::Site& site : stall->sites) {
      if (trainer_of(site) != Trainer::none) return trainer_of(site);
    }
  }
  return Trainer::none;
}

bool is_within_model(const record::Site& site) {
  return site.outside_model || has_any(site.calling.value_or(""), {"forward", "backward"});
}

bool is_tritons_search(const record::Site& site) { return site.calling == "autotuner._bench"; }

bool is_compiled(const Subject& subject) {
  return std::ranges::any_of(subject.work.kernels, [](const record::KernelUse& kernel) {
    return record::classify_kernel(kernel.name).compiled;
  });
}

bool blame_anomaly_detection(const Subject& subject, Finding& finding) {
  const record::Stalls& stalls = subject.work.stalls;
  const double seconds = seconds_doing(stalls.launches, record::Doing::anomaly_detection) +
                         seconds_doing(stalls.host_work, record::Doing::anomaly_detection);
  if (!(seconds > 0)) return false;
  finding.fix =
      "PyTorch's anomaly detection is on. It notes a stack for every operation, and reads every "
      "gradient back. Use it only while debugging:";
  finding.code = {"torch.autograd.set_detect_anomaly(False)"};
  return true;
}

bool could_use_fix(const Subject& subject) {
  return subject.program.remedies != true && has_remedies(subject.record);
}

bool uses_graphs(const Subject& subject) {
  const record::Profile& work = subject.work;
  if (work.graph_kernel_count > 0) return 2 * work.graph_kernel_count > work.kernel_count;
  // A version 1 record shows only the calls.
  return std::ranges::any_of(work.calls, [](const record::CallUse& call) {
    return call.name.ends_with("GraphLaunch") && call.use.count > 1;
  });
}

}  // namespace gpuwhy::diagnose::traced
