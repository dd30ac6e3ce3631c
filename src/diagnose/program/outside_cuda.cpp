#include <algorithm>

#include "diagnose/program/losses.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// Every process takes some tenths of a second to load and to end.
constexpr double least_seconds = 1;
constexpr double least_share = 0.5;

Verdict judge(const Subject& subject) {
  const record::Profile& work = subject.work;
  const record::Stalls& stalls = work.stalls;
  // The report of a loop gives the time before it.
  if ((subject.program.main_loop() != nullptr && !seconds_without_steps(subject.record)) ||
      !gaps_are_real(subject))
    return std::nullopt;
  const double outside = work.budget.host - stalls.host_work.seconds - stalls.launches.seconds -
                         stalls.waits.seconds - stalls.small_copies.seconds -
                         seconds_doing(stalls.pauses, record::Doing::waiting) -
                         seconds_doing(stalls.pauses, record::Doing::loading);
  if (outside < least_seconds || outside < least_share * work.budget.total()) return std::nullopt;
  Finding finding{.severity = Severity::normal,
                  .summary = fmt::format(
                      "{} pass on the host, outside the GPU's loops. That is not CUDA's doing.",
                      time_text(outside)),
                  .evidence = {"Imports, reading input and compiling are the usual causes; a CPU "
                               "profiler shows which."},
                  .fix = "Use a CPU profiler."};
  if (stalls.compiling.seconds > outside / 2) {
    finding.sites = sites_of(stalls.compiling);
    finding.evidence = {fmt::format(
        "{} of it is compiling, in {}{}.", time_text(std::min(stalls.compiling.seconds, outside)),
        text::counted(stalls.compiling.count, "pause"),
        finding.sites.empty() ? "" : ", above all" + from(finding.sites, "at"))};
    return finding;
  }
  const std::vector<SiteShare> sites = sites_of(stalls.pauses, [](const record::Site& site) {
    using enum record::Doing;
    return site.doing != other && site.doing != loading && site.doing != waiting;
  });
  if (sites.empty() || stalls.pauses.sites.empty() || stalls.pauses.seconds < outside / 4)
    return finding;
  finding.evidence = {fmt::format("{} of it comes after CUDA has started, {} of that{}.",
                                  time_text(std::min(stalls.pauses.seconds, outside)),
                                  share_text(sites.front().share), from(sites, "at"))};
  finding.sites = sites;
  return finding;
}

}  // namespace

const ProgramRule outside_cuda{.id = "outside-cuda", .judge = judge, .extent = Extent::run};

}  // namespace gpuwhy::diagnose::traced
