#include <algorithm>

#include "diagnose/program/framework.hpp"
#include "diagnose/program/losses.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

/// `kernel` is the one that runs after the compiler.
void advise(Framework framework, std::string_view kernel, Finding& finding) {
  if (framework == Framework::pytorch && kernel.starts_with("cudnn_generated") &&
      text::has(kernel, "sdpa")) {
    finding.fix =
        "cuDNN compiles its attention for each new length. Pad the inputs to a few lengths, or use "
        "PyTorch's own attention:";
    finding.code = {"torch.backends.cuda.enable_cudnn_sdp(False)"};
  } else if (kernel.starts_with("cudnn_generated")) {
    finding.fix =
        "cuDNN compiles a kernel for each new shape. Pad the inputs to one shape or a few.";
  } else if (framework == Framework::pytorch) {
    finding.fix =
        "Pad the inputs to one shape or a few, or pass dynamic=True to torch.compile. This says "
        "what changed each time:";
    finding.commands = {"TORCH_LOGS=recompiles YOUR_PROGRAM"};
  } else if (framework == Framework::jax) {
    finding.fix =
        "Pad the inputs to one shape or a few, keep changing values out of the static arguments, "
        "and call jax.jit once, outside the loop. This says what changed each time:";
    finding.commands = {"JAX_EXPLAIN_CACHE_MISSES=1 YOUR_PROGRAM"};
  } else {
    finding.fix =
        "Define and compile the kernel once, outside the loop, and pass what changes as arguments "
        "of one type.";
  }
}

Verdict judge(const Subject& subject) {
  const record::Profile& work = subject.work;
  if (subject.steps() == 0) return std::nullopt;
  const record::Stall& stall = work.stalls.compiling;
  if (!stall.sites.empty() && is_tritons_search(stall.sites.front()) &&
      work.stalls.tuning.count >= record::fewest_searches)
    return std::nullopt;
  // Where no sample shows a compiler, a module that is loaded in every other step does.
  const auto loads = std::ranges::find_if(work.calls, [&](const record::CallUse& call) {
    return text::has_any(call.name, {"ModuleLoad", "LibraryLoad"}) &&
           2 * call.use.count >= subject.steps();
  });
  const bool only_loads = stall.count == 0;
  if (only_loads && (loads == work.calls.end() || work.stalls.tuning.count > 0))
    return std::nullopt;

  // Compiling also runs trial kernels, which show as time beyond the typical step.
  const double compiling = stall.seconds + work.budget.loading;
  const double beyond = work.budget.total() -
                        static_cast<double>(subject.steps()) * subject.loop->typical_step.seconds;
  SiteSums of_loads;
  if (only_loads) of_loads.add(loads->use.site, 1);
  const std::vector<SiteShare> sites = only_loads ? of_loads.shares() : sites_outside_model(stall);
  Finding finding{
      .summary = fmt::format("Code is compiled again within the loop{}.", from(sites, "at")),
      .evidence = {fmt::format(
          "Compiling and loading take {} of the loop's {}; a typical step takes {}.",
          time_text(compiling), time_text(work.budget.total()),
          time_text(subject.loop->typical_step.seconds))},
      .seconds_lost = std::clamp(beyond, compiling, 1.5 * compiling)};
  advise(framework_of(subject), stall.name.value_or(""), finding);
  return with_sites(std::move(finding), sites);
}

}  // namespace

const ProgramRule recompiling{.id = "recompiling", .judge = judge};

}  // namespace gpuwhy::diagnose::traced
