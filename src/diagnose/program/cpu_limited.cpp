#include <algorithm>

#include "diagnose/program/losses.hpp"
#include "diagnose/program/sites.hpp"
#include "text/strings.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

Verdict judge(const Subject& subject) {
  const double share = starved_share(subject);
  if (share == 0 || !gaps_are_real(subject)) return std::nullopt;
  const record::Profile& work = subject.work;
  const double stalled = work.stalls.host_work.seconds - waiting_seconds(work) +
                         launch_loss(subject).seconds + wait_loss(subject).seconds;
  // A framework's way to a launch makes a long gap only because it is interrupted.
  const double stretched = seconds_doing(work.stalls.host_work, record::Doing::framework);
  const record::Cpus cpus = subject.program.cpus.value_or(record::Cpus{});
  const bool has_quota = cpus.usable < cpus.in_affinity;
  Finding finding{
      .cause = has_quota ? "quota" : "crowded",
      .summary = has_quota
                     ? fmt::format("The GPU waits while the program is held to a quota of {}.",
                                   text::counted(cpus.usable, "CPU"))
                     : "The GPU waits while the launching thread gets no CPU.",
      .evidence = {fmt::format(
          "That thread is ready to run, and does not, for {} of the time. The process has {} "
          "threads and sees {}.",
          share_text(std::min(work.starved_seconds / work.budget.total(), 1.0)), cpus.threads,
          text::counted(cpus.in_affinity, "CPU"))},
      .fix = has_quota ? "Raise the container's or the job's CPU limit, or run fewer threads and "
                         "loader workers, which use it up:"
                       : "Give the job more CPUs, stop other work on them, or run fewer threads "
                         "and loader workers:",
      .commands = {fmt::format(
          "OMP_NUM_THREADS={} YOUR_PROGRAM",
          std::max(cpus.usable / (2LL * subject.program.processes.value_or(1) + 1), 1LL))},
      .seconds_lost = share * stalled + (1 - share) * stretched,
      .upper_bound = true};
  const int in_machine = subject.record.host.cpus.value_or(0);
  if (!has_quota && cpus.in_affinity > 0 && 2 * cpus.in_affinity <= in_machine) {
    finding.fix = fmt::format(
        "It is bound to {} of the machine's {} CPUs, and so are its children. Widen that in "
        "taskset, sched_setaffinity, --cpus-per-task or --cpuset-cpus; or run fewer threads and "
        "workers:",
        cpus.in_affinity, in_machine);
  }
  const bool in_launches = work.stalls.launches.seconds > work.stalls.host_work.seconds;
  finding.sites =
      in_launches ? sites_outside_model(work.stalls.launches) : sites_of(work.stalls.host_work);
  return finding;
}

}  // namespace

const ProgramRule cpu_limited{.id = "cpu-limited", .judge = judge};

}  // namespace gpuwhy::diagnose::traced
