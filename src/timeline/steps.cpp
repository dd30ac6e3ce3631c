#include "timeline/steps.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "timeline/network_layers.hpp"

namespace gpuwhy::timeline {
namespace {

constexpr std::size_t most_phases = 6;
constexpr int deepest_search = 2;
constexpr std::size_t fewest_steps = 3;

template <class Value>
double median_of(std::vector<Value> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return static_cast<double>(*middle);
}

/// How many of the first steps are warming up.
std::size_t warm_up_steps(std::span<const Nanoseconds> durations) {
  // A step with allocations and first calls; and one that compiles or waits for the data.
  constexpr double slow = 1.5, far_slower = 20;
  constexpr std::size_t most_trial_steps = 10;
  if (durations.size() < fewest_steps) return 0;
  const double usual = median_of<Nanoseconds>({durations.begin(), durations.end()});
  const auto ratio = [&](std::size_t i) { return static_cast<double>(durations[i]) / usual; };
  // A step that is as slow later on is part of the loop: a loader that delivers in bursts, say.
  const auto recurs = [&](std::size_t i) {
    const auto as_slow =
        std::ranges::count_if(durations.subspan(durations.size() / 2),
                              [&](Nanoseconds later) { return 2 * later > durations[i]; });
    return ratio(i) > 3 && as_slow >= 2;
  };
  std::size_t first = 0;
  for (std::size_t i = 0; i < std::min(most_trial_steps, durations.size() / 20); ++i) {
    if (ratio(i) > far_slower && !recurs(i)) first = i + 1;
  }
  const std::size_t last =
      first + std::max<std::size_t>(durations.size() >= 5 ? 2 : 1, durations.size() / 50);
  // A marker that comes twice in the first step leaves a scrap of it.
  while (first < last && ((ratio(first) > slow && !recurs(first)) || ratio(first) < 1 / far_slower))
    ++first;
  return first;
}

/// The profiler's steps, or else the recurring range that covers most.
std::uint32_t step_range(std::span<const Event> ranges, const Texts& names) {
  std::map<std::uint32_t, std::pair<std::size_t, double>> seen;
  for (const Event& range : ranges) {
    ++seen[range.name].first;
    seen[range.name].second += range.seconds();
  }
  std::uint32_t best = 0;
  double longest = -1;
  for (const auto& [name, sums] : seen) {
    if (names.at(name) == "ProfilerStep") return name;
    if (sums.first < fewest_steps || sums.second <= longest) continue;
    best = name;
    longest = sums.second;
  }
  return best;
}

/// The stretches of a pattern, and which of them are its loop.
struct Stretches {
  Stretches(std::span<const Mark> marks, const Pattern& pattern, bool warms_up) {
    for (const std::uint32_t end : pattern.ends) {
      const Nanoseconds time = std::max(marks[end].end, times.empty() ? 0 : times.back());
      if (!times.empty()) durations.push_back(time - times.back());
      times.push_back(time);
    }
    for (std::size_t i = 0; i + 1 < pattern.ends.size(); ++i)
      sizes.push_back(pattern.ends[i + 1] - pattern.ends[i]);
    usual_size = median_of(sizes);
    usual_duration = median_of(durations);

    last = sizes.size();
    const auto is_foreign = [&](std::size_t i) {
      return sizes[i] < usual_size / 2 || sizes[i] > 2 * usual_size + 2;
    };
    while (first < last && is_foreign(first)) ++first;
    while (first < last && is_foreign(last - 1)) --last;
    // What a program does after its loop may end with the marker once more.
    if (last - first > 1) {
      const auto later =
          std::span(durations).subspan((first + last - 1) / 2).first((last - first) / 2);
      const double longest =
          std::min(3.0 * static_cast<double>(std::ranges::max(later)), 20 * usual_duration);
      if (static_cast<double>(durations[last - 1]) > longest) --last;
    }
    if (warms_up) first += warm_up_steps(std::span(durations).subspan(first, last - first));
  }

  [[nodiscard]] bool is_usual(std::size_t i) const {
    return std::abs(sizes[i] - usual_size) <= 0.3 * usual_size;
  }

  std::vector<Nanoseconds> times, durations;
  std::vector<std::uint32_t> sizes;
  double usual_size = 0, usual_duration = 0;
  std::size_t first = 0, last = 0;
};

/// Whether many of the stretches, and at least `fewest`, run something for the first time.
bool keeps_starting(std::span<const Mark> marks, const Pattern& pattern, const Stretches& all,
                    std::size_t fewest) {
  std::unordered_set<std::uint32_t> seen;
  std::size_t with_new_work = 0;
  std::size_t next = 0;
  for (std::size_t end = all.first; end <= all.last; ++end) {
    const std::size_t kinds = seen.size();
    for (; next <= pattern.ends[end]; ++next) seen.insert(marks[next].symbol);
    if (end > all.first && seen.size() > kinds) ++with_new_work;
  }
  return with_new_work >= fewest && 5 * with_new_work > all.last - all.first;
}

std::size_t symbols_shared(const Pattern& pattern, const Phase& phase) {
  std::vector<std::uint32_t> shared;
  std::ranges::set_intersection(phase.symbols, pattern.common_symbols, std::back_inserter(shared));
  return shared.size();
}

/// Threads that launch side by side make uneven stretches of a phase's own kernels.
bool is_scrap_of(const Pattern& pattern, const Phase& phase) {
  constexpr double even_enough = 0.8;
  return pattern.regularity < even_enough &&
         10 * symbols_shared(pattern, phase) >= 9 * pattern.common_symbols.size();
}

}  // namespace

std::optional<std::size_t> StepFinder::phase_like(const Pattern& pattern) const {
  for (std::size_t i = 0; i < phases_.size(); ++i) {
    // Changing shapes change some of the kernels.
    if (10 * symbols_shared(pattern, phases_[i]) >=
        7 * std::max(phases_[i].symbols.size(), pattern.common_symbols.size()))
      return i;
  }
  return std::nullopt;
}

std::vector<Step> StepFinder::by_repeats(std::span<const Mark> marks,
                                         std::optional<std::size_t> outer, int depth, bool leads) {
  std::vector<std::uint32_t> known;
  known.reserve(phases_.size());
  for (const Phase& phase : phases_) known.push_back(phase.marker);
  std::optional<Pattern> pattern =
      depth <= deepest_search ? find_pattern(marks, known) : std::nullopt;
  if (!pattern) return {};
  const std::optional<std::size_t> earlier = phase_like(*pattern);
  // Setting up and tuning have little loops of their own, which are no phase of the program.
  constexpr std::size_t symbols_of_a_phase = 5;
  const bool varied = pattern->replays_graph || pattern->symbols.size() >= symbols_of_a_phase;
  if (outer && (earlier == outer || !pattern->is_whole_step || !varied)) return {};
  if (outer && !earlier && is_scrap_of(*pattern, phases_[*outer])) return {};
  if (!earlier && are_layers(marks, *pattern)) return {};
  const std::size_t layers =
      earlier ? phases_[*earlier].markers_in_a_step : stretches_in_a_step(marks, *pattern);
  std::erase_if(pattern->ends, [&, left = pattern->ends.size()](std::uint32_t) mutable {
    return --left % layers != 0;
  });
  if (pattern->ends.size() <= fewest_steps) return {};
  const Stretches all(marks, *pattern, !earlier);
  const std::size_t count = all.last - all.first;
  if (count < fewest_steps || (!earlier && phases_.size() == most_phases)) return {};
  // A program's first step and a network's only pass keep starting. A solver may have a rare
  // branch.
  const bool in_first_step = outer && leads;
  if (!earlier && (in_first_step || (!pattern->is_whole_step && pattern->normalisations > 0)) &&
      keeps_starting(marks, *pattern, all, in_first_step ? 1 : fewest_steps))
    return {};
  // A few kernels that come between the copies of loading and saving are no loop.
  const auto span = static_cast<double>(all.times[all.last] - all.times[all.first]);
  if (all.usual_duration * static_cast<double>(count) < span / 4 &&
      pattern->other_copy_seconds > pattern->steady_seconds)
    return {};

  const std::size_t phase = earlier.value_or(phases_.size());
  if (!earlier)
    phases_.push_back(
        {pattern->common_symbols, pattern->marker, 0, pattern->is_whole_step, layers});
  const auto others_in = [&](std::size_t from, std::size_t to) {
    return by_repeats(marks.subspan(from, to - from), phase, depth + 1, leads && from == 0);
  };
  std::vector<Step> steps = others_in(0, pattern->ends[all.first] + 1);
  for (std::size_t i = all.first, next = 0; i < all.last; i = next) {
    next = i + 1;
    while (!all.is_usual(i) && next < all.last && !all.is_usual(next)) ++next;
    // Unusual stretches may hold another phase, such as evaluation. If not, they are slow steps.
    const bool roomy = pattern->ends[next] - pattern->ends[i] > 1.3 * all.usual_size;
    const std::vector<Step> inner =
        roomy ? others_in(pattern->ends[i], pattern->ends[next] + 1) : std::vector<Step>();
    steps.insert(steps.end(), inner.begin(), inner.end());
    for (std::size_t own = i; inner.empty() && own < next; ++own)
      steps.push_back({all.times[own], all.times[own + 1], phase});
  }
  std::ranges::copy(others_in(pattern->ends[all.last], marks.size()), std::back_inserter(steps));
  return steps;
}

std::vector<Step> StepFinder::by_ranges(std::span<const Mark> marks, std::span<const Event> ranges,
                                        std::uint32_t name) {
  std::vector<Nanoseconds> times;
  Nanoseconds last_end = 0;
  for (const Event& range : ranges) {
    if (range.name != name) continue;
    times.push_back(range.start);
    last_end = std::max(last_end, range.end);
  }
  // A range may cover only a part of its step, so the last step gets as long as the others had.
  std::vector<Nanoseconds> durations;
  for (std::size_t i = 1; i < times.size(); ++i) durations.push_back(times[i] - times[i - 1]);
  const Nanoseconds usual = durations.empty() ? 0 : std::llround(median_of(durations));
  const Nanoseconds launches_end = std::max(last_end, times.back() + usual);

  // The host may be far ahead, so a step ends when the work that it launched does.
  std::vector<Nanoseconds> work_ends(times.size() + 1);
  std::size_t within = 0;
  for (const Mark& mark : marks) {
    if (mark.launched >= launches_end) continue;
    const auto next =
        static_cast<std::size_t>(std::ranges::upper_bound(times, mark.launched) - times.begin());
    work_ends[next] = std::max(work_ends[next], mark.end);
    if (next > 0) ++within;
  }
  if (within < times.size() || 4 * within < marks.size()) return {};
  times.push_back(last_end);
  durations.clear();
  for (std::size_t i = 0; i < times.size(); ++i) {
    times[i] = std::max({times[i], work_ends[i], i > 0 ? times[i - 1] : 0});
    if (i > 0) durations.push_back(times[i] - times[i - 1]);
  }

  const auto phase =
      static_cast<std::size_t>(std::ranges::find(phases_, name, &Phase::range) - phases_.begin());
  const bool is_new = phase == phases_.size();
  if (is_new && phase == most_phases) return {};
  if (is_new) phases_.push_back({.range = name, .is_whole_step = true});
  std::vector<Step> steps;
  for (std::size_t i = is_new ? warm_up_steps(durations) : 0; i < durations.size(); ++i)
    steps.push_back({times[i], times[i + 1], phase});
  return steps;
}

std::vector<Step> StepFinder::find(std::span<const Mark> marks, std::span<const Event> ranges,
                                   const Texts& names) {
  if (const std::uint32_t name = step_range(ranges, names)) {
    if (std::vector<Step> steps = by_ranges(marks, ranges, name); !steps.empty()) return steps;
  }
  return by_repeats(marks, std::nullopt, 0, phases_.empty());
}

}  // namespace gpuwhy::timeline
