#include "timeline/network_layers.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwhy::timeline {
namespace {

/// Whether the stretches are like layers of a network, and the network's head follows them at once.
/// After a loop of steps a program waits, or runs little more than a reduction.
bool lead_to_a_head(std::span<const Mark> marks, const Pattern& pattern) {
  constexpr std::size_t most_marks_of_a_layer = 120;
  const std::vector<std::uint32_t>& ends = pattern.ends;
  if (ends.size() > most_layers) return false;
  const std::size_t middle = ends.size() / 2;
  const auto layer = marks.subspan(ends[middle - 1] + 1, ends[middle] - ends[middle - 1]);
  const auto rest = marks.subspan(ends.back() + 1);
  // Where layers copy, a copy or a wait does not end the head, so only its length tells it from
  // another loop.
  const bool layers_copy = is_one_layer(pattern) &&
                           std::ranges::any_of(layer, &Mark::of_whole_step) &&
                           rest.size() <= layer.size() + most_marks_of_a_layer;
  const auto is_boundary = [&](const Mark& mark) {
    return !layers_copy &&
           (mark.of_whole_step || mark.is_graph || (!mark.is_kernel && mark.seconds == 0));
  };
  const bool is_like_a_layer = layers_copy || (layer.size() <= most_marks_of_a_layer &&
                                               std::ranges::any_of(layer, &Mark::normalises));
  if (!is_like_a_layer || std::ranges::any_of(layer, is_boundary) ||
      std::ranges::none_of(layer, &Mark::multiplies))
    return false;
  // The host may pause between steps, but not between layers.
  const auto from_last = marks.subspan(ends[middle - 1], layer.size() + 1);
  const Nanoseconds span = from_last.back().end - from_last.front().end;
  if (std::ranges::adjacent_find(from_last, [&](const Mark& one, const Mark& next) {
        return 2 * (next.at - one.end) > span;
      }) != from_last.end())
    return false;
  const std::span head(rest.begin(), std::ranges::find_if(rest, is_boundary));
  const auto is_new = [&](const Mark& mark) {
    return mark.is_kernel && !std::ranges::binary_search(pattern.common_symbols, mark.symbol);
  };
  return std::ranges::any_of(head, &Mark::multiplies) && std::ranges::any_of(head, is_new);
}

double busy_seconds_of(std::span<const Mark> marks, const Pattern& pattern, std::size_t stretch) {
  double seconds = 0;
  for (std::size_t i = pattern.ends[stretch] + 1; i <= pattern.ends[stretch + 1]; ++i)
    seconds += marks[i].seconds;
  return seconds;
}

/// Makes each a share of the usual one around it, since a host's speed drifts, and caps outliers.
void relate_to_neighbours(record::Samples& durations) {
  constexpr std::ptrdiff_t neighbours = 64;
  for (auto first = durations.begin(); first != durations.end();) {
    const auto last = first + std::min(neighbours, durations.end() - first);
    const double usual = std::max(*record::median(record::Samples(first, last)), 1e-9);
    for (; first != last; ++first) *first = std::clamp(*first / usual, 0.7, 1.3);
  }
}

}  // namespace

bool is_at_most_a_layer(const Pattern& pattern) {
  constexpr double most_normalisations = 4;
  return pattern.attentions <= 1 && pattern.normalisations <= most_normalisations &&
         !pattern.optimises && !pattern.replays_graph;
}

bool is_one_layer(const Pattern& pattern) {
  return pattern.attentions == 1 && is_at_most_a_layer(pattern);
}

bool are_layers(std::span<const Mark> marks, const Pattern& pattern) {
  // Three passes through a deep network have about six layers for each kind of kernel that varies.
  constexpr std::size_t fewest_kinds = 3, most_layers_a_kind = 12;
  constexpr double alike_within = 1.3;
  const std::size_t stretches = pattern.ends.size() - 1;
  if (lead_to_a_head(marks, pattern)) return true;
  if (pattern.is_whole_step ||
      pattern.other_kernels < std::max(fewest_kinds, stretches / most_layers_a_kind))
    return false;
  record::Samples busy(stretches);
  for (std::size_t i = 0; i < stretches; ++i) busy[i] = busy_seconds_of(marks, pattern, i);
  const auto are_alike = [](double one, double other) {
    return one < alike_within * other && other < alike_within * one;
  };
  // Inputs that are sorted by size change seldom. The blocks of a very deep network do too, but
  // those normalise.
  std::size_t changes = 0;
  for (std::size_t i = 1; i < stretches; ++i) changes += are_alike(busy[i - 1], busy[i]) ? 0 : 1;
  if (pattern.normalisations == 0 && 10 * changes <= stretches) return false;
  const double usual = *record::median(busy);
  const auto alike =
      std::ranges::count_if(busy, [&](double seconds) { return are_alike(seconds, usual); });
  return static_cast<double>(alike) < steady_share * static_cast<double>(stretches);
}

std::size_t stretches_in_a_step(std::span<const Mark> marks, const Pattern& pattern) {
  constexpr std::size_t fewest_symbols = 3, most_alike = 64, fewest_steps = 30, most_read = 2048;
  // Of the usual stretch, and in standard errors.
  constexpr double least_excess = 0.03, least_significance = 6;
  constexpr double most_busy = 0.9;
  if (pattern.is_whole_step || pattern.symbols.size() < fewest_symbols) return 1;
  record::Samples durations;
  record::Samples busy;
  for (std::size_t i = 1; i < std::min(pattern.ends.size(), most_read); ++i) {
    durations.push_back(to_seconds(marks[pattern.ends[i]].end - marks[pattern.ends[i - 1]].end));
    busy.push_back(busy_seconds_of(marks, pattern, i - 1));
  }
  // The host's time shows only where the GPU waits for it.
  const double usually_busy = *record::median(busy);
  if (usually_busy > most_busy * *record::median(durations)) return 1;
  // Kernels may have a rhythm of their own, as when their data's alignment shifts.
  for (std::size_t i = 0; i < durations.size(); ++i) durations[i] -= busy[i] - usually_busy;
  relate_to_neighbours(durations);
  double mean = 0;
  double variance = 1e-12;
  const auto count = static_cast<double>(durations.size());
  for (const double duration : durations) mean += duration / count;
  for (const double duration : durations) variance += (duration - mean) * (duration - mean) / count;

  // A multiple of the right number shows the same excess in fewer steps, and a divisor less of it.
  std::size_t best = 1;
  double highest = least_significance;
  for (std::size_t layers = 2; layers <= most_alike && layers * fewest_steps < durations.size();
       ++layers) {
    const std::size_t steps = durations.size() / layers;
    record::Samples sums(layers);
    for (std::size_t i = 0; i < steps * layers; ++i) sums[i % layers] += durations[i];
    std::ranges::sort(sums);
    const double excess = (sums.back() - sums[(layers - 1) / 2]) / static_cast<double>(steps);
    const double significance = excess * std::sqrt(static_cast<double>(steps) / variance);
    if (excess < least_excess || significance <= highest) continue;
    highest = significance;
    best = layers;
  }
  return best;
}

}  // namespace gpuwhy::timeline
