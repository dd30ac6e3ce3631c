#include "diagnose/program/losses.hpp"

#include <algorithm>

#include "diagnose/program/sites.hpp"

namespace gpuwhy::diagnose::traced {
namespace {

// About what CUPTI adds to an operation when it records the call as well as the work.
constexpr double typical_tracer_seconds = 3e-6;

/// `beside` is the time that each operation takes outside the stall.
Loss less_tracer(const Program& program, const record::Stall& stall,
                 record::Samples record::OperationCosts::*operation, double beside) {
  const record::Samples& plain = program.plain_costs.*operation;
  const record::Samples& traced = program.traced_costs.*operation;
  const auto count = static_cast<double>(stall.count);
  if (plain.empty() || traced.empty() || stall.count == 0)
    return {std::max(stall.seconds - typical_tracer_seconds * count, 0.0), stall.count > 0};
  // By the fastest runs, which the tracer's warm-up and the host's other work have spared.
  const double with_tracer = std::ranges::min(traced);
  double each = std::max(with_tracer - std::ranges::min(plain), 0.0);
  // A program that outran the probe had a faster CPU, on which the tracer cost that much less too.
  if (const double period = stall.seconds / count + beside; period < with_tracer)
    each *= period / with_tracer;
  return {std::max(stall.seconds - each * count, 0.0), false};
}

}  // namespace

double mean_kernel_seconds(const record::Profile& work) {
  return work.budget.kernels / static_cast<double>(std::max<std::uint64_t>(work.kernel_count, 1));
}

Loss launch_loss(const Subject& subject) {
  return less_tracer(subject.program, subject.work.stalls.launches,
                     &record::OperationCosts::launch_seconds, mean_kernel_seconds(subject.work));
}

Loss wait_loss(const Subject& subject) {
  return less_tracer(subject.program, subject.work.stalls.waits,
                     &record::OperationCosts::launch_and_wait_seconds,
                     mean_kernel_seconds(subject.work));
}

Loss small_copy_loss(const Subject& subject) {
  return less_tracer(subject.program, subject.work.stalls.small_copies,
                     &record::OperationCosts::copy_seconds, 0);
}

double untraced_seconds(const Subject& subject) {
  const record::Stalls& stalls = subject.work.stalls;
  const double in_stalls = stalls.launches.seconds + stalls.waits.seconds +
                           stalls.small_copies.seconds - launch_loss(subject).seconds -
                           wait_loss(subject).seconds - small_copy_loss(subject).seconds;
  return std::max(subject.work.budget.total() - subject.work.budget.tracer - in_stalls, 0.0);
}

double working_seconds(const Subject& subject) {
  const record::Budget& budget = subject.work.budget;
  const record::Stalls& stalls = subject.work.stalls;
  return budget.kernels + budget.communication + budget.copies + stalls.reallocations.seconds +
         stalls.host_work.seconds + launch_loss(subject).seconds + wait_loss(subject).seconds;
}

double starved_share(const Subject& subject) {
  // Threads that wake each other always wait a little for their turn.
  constexpr double least_share_of_time = 0.15, least_share_of_stalls = 0.3;
  const record::Profile& work = subject.work;
  const double stalled = work.stalls.host_work.seconds + work.stalls.launches.seconds +
                         work.stalls.waits.seconds + work.stalls.pauses.seconds;
  if (!(work.starved_seconds >
        std::max(least_share_of_time * work.budget.total(), least_share_of_stalls * stalled)))
    return 0;
  return std::min(work.starved_seconds / stalled, 1.0);
}

double seconds_doing(const record::Stall& stall, record::Doing doing) {
  double share = 0;
  for (const record::Site& site : stall.sites) share += site.doing == doing ? site.share : 0;
  return std::min(share, 1.0) * stall.seconds;
}

double waiting_seconds(const record::Profile& work) {
  // A training loop that waits for its input is starved.
  return trains(work) ? 0 : seconds_doing(work.stalls.host_work, record::Doing::waiting);
}

std::optional<double> seconds_without_steps(const record::Record& record) {
  constexpr double least_seconds = 1, least_steps = 10;
  const Program& program = record.program.value();
  if (program.running != true || program.main_loop() == nullptr) return std::nullopt;
  // The budget leaves out the time that was not traced.
  const double seconds =
      std::min(record.seconds.value_or(0), program.budget.total()) -
      std::ranges::max_element(program.loops, {}, &record::Loop::end_seconds)->end_seconds;
  return seconds > std::max(least_seconds, least_steps * program.main_loop()->mean_step_seconds())
             ? std::optional(seconds)
             : std::nullopt;
}

double seconds_before_loops(const Program& program) {
  return std::ranges::min_element(program.loops, {}, &record::Loop::start_seconds)->start_seconds;
}

std::optional<double> kernel_seconds_after_loops(const Program& program) {
  constexpr double least_share = 0.25;
  if (program.main_loop() == nullptr || main_loops(program).size() > 1) return std::nullopt;
  double outside = program.budget.kernels;
  double in_loops = 0;
  for (const record::Loop& loop : program.loops) {
    outside -= loop.budget.kernels;
    in_loops += loop.budget.total();
  }
  // Start-up cannot have held more kernel time than its own length.
  const double after = outside - seconds_before_loops(program);
  return after > least_share * in_loops ? std::optional(after) : std::nullopt;
}

bool gaps_are_real(const Subject& subject) {
  return !subject.program.lacks_kernels() &&
         std::ranges::none_of(subject.record.gpus,
                              [](const Gpu& gpu) { return gpu.activity.busy(); });
}

std::optional<record::Counters> counters_of(const Subject& subject) {
  constexpr double reading_seconds = 0.13, least_busy = 0.3;
  const Gpu* gpu = subject.gpu();
  // They count other processes' work too.
  if (gpu == nullptr || gpu->activity.busy()) return std::nullopt;
  using record::Counters;
  constexpr std::array units{&Counters::tensor, &Counters::fp64, &Counters::fp32,
                             &Counters::memory};
  Counters sums;
  for (const Counters& reading : gpu->counters) {
    const record::Loop* loop = subject.loop;
    if (reading.busy < least_busy ||
        (subject.steps() > 0 && (reading.seconds < loop->start_seconds + reading_seconds ||
                                 reading.seconds > loop->end_seconds)))
      continue;
    sums.busy += reading.busy;
    for (const auto unit : units) sums.*unit += reading.*unit;
  }
  if (sums.busy == 0) return std::nullopt;
  for (const auto unit : units) sums.*unit = std::min(sums.*unit / sums.busy, 1.0);
  return sums;
}

std::optional<double> pinned_rate(const Subject& subject, record::Direction direction) {
  for (const Gpu& gpu : subject.record.gpus) {
    if (const auto rate =
            (direction == record::Direction::up ? gpu.copies.pinned.up : gpu.copies.pinned.down)
                .typical())
      return rate;
  }
  constexpr std::uint64_t large_bytes = std::uint64_t{4} << 20U;
  std::optional<double> best;
  for (const record::CopyUse& copy : subject.program.copies) {
    if (copy.memory != record::Memory::pinned || copy.direction != direction ||
        copy.use.count == 0 || copy.bytes / copy.use.count < large_bytes || copy.use.mean() < 1e-6)
      continue;
    best =
        std::max<std::optional<double>>(best, static_cast<double>(copy.bytes) / copy.use.seconds);
  }
  return best;
}

std::optional<double> pageable_loss(const Subject& subject, const record::CopyUse& copies) {
  // Below this the copies are as good as pinned, as on a slow link or a coherent machine.
  constexpr double least_ratio = 1.2;
  const record::Use& use = copies.use;
  if (copies.memory != record::Memory::pageable || copies.is_small() || use.seconds <= 0 ||
      use.count == 0)
    return std::nullopt;
  // The call's time is exposed too, so this may be more than the transfer's.
  const double taken = std::max(use.seconds, use.exposed_seconds);
  const auto rate = pinned_rate(subject, copies.direction);
  const double pinned = rate ? static_cast<double>(copies.bytes) / *rate : 0;
  if (taken < least_ratio * pinned) return std::nullopt;
  return use.exposed_seconds * (1 - pinned / taken);
}

std::string KernelLoss::subject() const {
  if (kernels == 1) return short_name(worst->name);
  return fmt::format("{} and {} other kernel{}", short_name(worst->name), kernels - 1,
                     kernels == 2 ? "" : "s");
}

std::string KernelLoss::origin() const { return from(sites); }

KernelLoss sum_over_kernels(const Subject& subject,
                            const std::function<double(const record::KernelUse&)>& seconds_of) {
  KernelLoss loss;
  double most = 0;
  SiteSums sites;
  for (const record::KernelUse& kernel : subject.work.kernels) {
    const double seconds = kernel.use.count > 0 && kernel.use.seconds > 0
                               ? std::min(seconds_of(kernel), kernel.use.exposed_seconds)
                               : 0;
    if (!(seconds > 0)) continue;
    loss.seconds += seconds;
    loss.taken += kernel.use.exposed_seconds;
    ++loss.kernels;
    sites.add(kernel.use.site, seconds);
    if (seconds > most) loss.worst = &kernel;
    most = std::max(most, seconds);
  }
  loss.sites = sites.shares();
  return loss;
}

std::string short_name(const std::string& kernel) {
  constexpr std::size_t longest = 64;
  std::string name = record::bare_name(kernel);
  // Nsight Systems writes casts among the template's arguments: add<(int)4>(float*).
  int depth = 0;
  for (std::size_t at = 1; at < name.size(); ++at) {
    depth += name[at] == '<' ? 1 : name[at] == '>' ? -1 : 0;
    if (name[at] == '(' && depth <= 0) name.resize(at);
  }
  if (name.size() <= longest) return name;
  std::size_t end = longest;
  while (end > 0 && (static_cast<unsigned char>(name[end]) & 0xc0U) == 0x80) --end;
  return name.substr(0, end) + "…";
}

std::string each_step(const Subject& subject, double seconds) {
  return subject.steps() > 0 ? time_text(subject.loop->per_step(seconds)) + " a step"
                             : time_text(seconds);
}

std::vector<const record::Loop*> main_loops(const Program& program) {
  std::vector<const record::Loop*> mains;
  for (const record::Loop& loop : program.loops) {
    const auto same = std::ranges::find_if(
        mains, [&](const record::Loop* other) { return other->shares_timeline_with(loop); });
    if (same == mains.end()) {
      mains.push_back(&loop);
    } else if (loop.budget.total() > (*same)->budget.total()) {
      *same = &loop;
    }
  }
  return mains;
}

bool trains(const record::Profile& work, std::uint64_t fewest_launches) {
  return std::ranges::any_of(work.kernels, [=](const record::KernelUse& kernel) {
    const record::KernelClass kind = record::classify_kernel(kernel.name);
    return (kind.backward || kind.job == record::Job::optimizer) &&
           kernel.use.count >= fewest_launches;
  });
}

std::string phase_name(const Program& program, const record::Loop& loop) {
  // A few kernels of training may still run when evaluation has begun.
  if (trains(loop, loop.steps / 2)) return "training";
  if (trains(program)) return "evaluation";
  return loop.range.value_or("steps from " + time_text(loop.start_seconds));
}

}  // namespace gpuwhy::diagnose::traced
