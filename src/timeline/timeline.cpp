#include "timeline/timeline.hpp"

#include <algorithm>
#include <set>

namespace gpuwhy::timeline {
namespace {

constexpr std::size_t most_tracks = 64, most_loops = 64;

bool queues_work(const Event& call) {
  return call.is_call() && call.correlation != 0 && call.kind != Kind::wait;
}

/// Finds events by process and correlation.
class Index {
 public:
  void add(const Event& event) { entries_.emplace_back(key_of(event), &event); }
  void seal() { std::ranges::stable_sort(entries_, {}, &Entry::first); }

  [[nodiscard]] const Event* partner_of(const Event& event) const {
    if (event.correlation == 0) return nullptr;
    const auto found = std::ranges::lower_bound(entries_, key_of(event), {}, &Entry::first);
    return found != entries_.end() && found->first == key_of(event) ? found->second : nullptr;
  }

 private:
  using Entry = std::pair<std::uint64_t, const Event*>;
  static std::uint64_t key_of(const Event& event) {
    return std::uint64_t{event.process} << 32U | event.correlation;
  }

  std::vector<Entry> entries_;
};

/// Few calls have their own stack read. One that a sample falls into gets the sample's; so does one
/// on a thread that has no lines itself, such as the one that runs PyTorch's backward pass.
void lend_sites(std::deque<Event>& sorted) {
  using Thread = std::pair<std::uint16_t, std::uint32_t>;
  std::set<Thread> with_lines;
  for (const Event& event : sorted) {
    if (event.site != 0) with_lines.emplace(event.process, event.lane);
  }
  std::map<Thread, Event*> latest_calls;
  for (Event& event : sorted) {
    if (event.is_call()) latest_calls[{event.process, event.lane}] = &event;
    if (event.kind != Kind::sample) continue;
    std::erase_if(latest_calls, [&](const auto& entry) { return entry.second->end < event.start; });
    for (const auto& [thread, call] : latest_calls) {
      if (call->site == 0 && call->process == event.process &&
          (call->lane == event.lane || !with_lines.contains(thread)))
        call->site = event.site;
    }
  }
}

}  // namespace

void Timeline::add(const Event& event) {
  waiting_.push_back(event);
  if (waiting_.size() < window_) return;
  sweep_first(window_ / 2, sweeps_);

  // The driver queues about a thousand operations a stream.
  constexpr std::ptrdiff_t deepest_queue = 1 << 15;
  const auto last = waiting_.begin() + static_cast<std::ptrdiff_t>(window_ / 2);
  passed_calls_.clear();
  std::copy_if(last - std::min(deepest_queue, last - waiting_.begin()), last,
               std::back_inserter(passed_calls_), queues_work);
  waiting_.erase(waiting_.begin(), last);
}

void Timeline::add_tracks(Sweeps& sweeps) {
  std::set<std::pair<std::uint16_t, std::uint8_t>> at_work;
  for (const Event& event : waiting_) {
    if (event.is_gpu_work()) at_work.emplace(event.process, event.gpu);
  }
  // A test suite starts thousands of short processes.
  if (sweeps.tracks.size() + at_work.size() > most_tracks) {
    std::erase_if(sweeps.tracks, [&](const auto& entry) {
      return !at_work.contains(entry.first) && !entry.second.has_steps();
    });
  }
  for (const auto& key : at_work) {
    if (sweeps.tracks.size() < most_tracks) sweeps.tracks.try_emplace(key, catalog_);
  }
}

void Timeline::sweep_first(std::size_t count, Sweeps& sweeps) {
  std::ranges::sort(waiting_, {}, &Event::start);
  lend_sites(waiting_);
  add_tracks(sweeps);
  Index calls;
  Index copies;
  for (const Event& call : passed_calls_) calls.add(call);
  for (const Event& event : waiting_) {
    if (queues_work(event)) calls.add(event);
    if (event.kind == Kind::copy) copies.add(event);
  }
  calls.seal();
  copies.seal();
  const auto partner_of = [&](const Event& event) -> const Event* {
    if (event.is_gpu_work()) return calls.partner_of(event);
    return event.kind == Kind::copy_call ? copies.partner_of(event) : nullptr;
  };
  // What a process does on the host concerns each of its GPUs.
  const auto pass_to_tracks = [&](auto function, const Event& event, const Event* partner) {
    for (auto track = sweeps.tracks.lower_bound({event.process, 0});
         track != sweeps.tracks.end() && track->first.first == event.process; ++track) {
      if (!event.is_gpu_work() || track->first.second == event.gpu)
        (track->second.*function)(event, partner);
    }
  };

  // A launcher or a compiler's worker may start CUDA too, and its stacks explain no gap.
  const auto has_gpu_work = [&](std::uint16_t process) {
    const auto track = sweeps.tracks.lower_bound({process, 0});
    return sweeps.tracks.empty() || (track != sweeps.tracks.end() && track->first.first == process);
  };

  for (const Event& event : waiting_) pass_to_tracks(&Track::preview, event, partner_of(event));
  for (auto& [key, track] : sweeps.tracks)
    track.plan(count < waiting_.size() ? waiting_[count].start + 1 : INT64_MAX);
  for (std::size_t i = 0; i < count; ++i) {
    const Event& event = waiting_[i];
    const Event* partner = partner_of(event);
    if (event.kind != Kind::sample || has_gpu_work(event.process))
      sweeps.whole.enter(event, partner);
    pass_to_tracks(&Track::enter, event, partner);
  }
}

void Timeline::report(Nanoseconds start, Nanoseconds end, record::Record& record) {
  Sweeps sweeps = sweeps_;
  sweep_first(waiting_.size(), sweeps);
  sweeps.whole.drain();
  record::Program& program = record.program.emplace(sweeps.whole.program(start, end));

  for (const auto& [process, rank] : catalog_.ranks)
    program.rank = std::min(rank, program.rank.value_or(rank));

  // The workers that one task starts all inherit its rank, and are told apart by their GPUs.
  const auto has_own_rank = [&](std::uint16_t process) {
    const auto& ranks = catalog_.ranks;
    return ranks.contains(process) && std::ranges::none_of(sweeps.tracks, [&](const auto& track) {
             const std::uint16_t other = track.first.first;
             return other != process && track.second.has_steps() && ranks.contains(other) &&
                    ranks.at(other) == ranks.at(process) &&
                    !sweeps.tracks.contains({process, track.first.second});
           });
  };

  // A record of many ranks has to stay small enough to read.
  const std::size_t most_listed = sweeps.tracks.size() <= 8 ? 256 : 64;
  std::set<std::uint8_t> gpus;
  for (auto& [key, track] : sweeps.tracks) {
    gpus.insert(key.second);
    for (record::Loop& loop : track.finish(start, most_listed)) {
      std::tie(loop.process, loop.gpu) = key;
      if (has_own_rank(key.first)) loop.rank = catalog_.ranks.at(key.first);
      program.loops.push_back(std::move(loop));
    }
  }
  // Work without steps is worth a profile of its own only where another GPU would hide its gaps.
  std::erase_if(program.loops, [&](const record::Loop& loop) {
    return loop.steps == 0 &&
           (gpus.size() < 2 || 100 * loop.budget.kernels < program.budget.kernels);
  });
  if (program.loops.size() > most_loops) {
    std::ranges::stable_sort(program.loops, std::greater(),
                             [](const record::Loop& loop) { return loop.budget.total(); });
    program.loops.resize(most_loops);
  }

  const std::uint64_t late = sweeps.whole.late_events();
  if (late == 0) return;
  record.omit({record::Reason::unseen, "the overlap of " + std::to_string(late) + " GPU operations",
               "their records came too far out of order to be placed in time"});
  program.launches_without_record += late;
  program.partial = true;
}

}  // namespace gpuwhy::timeline
