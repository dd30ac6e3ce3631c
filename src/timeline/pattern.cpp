#include "timeline/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "timeline/nesting.hpp"
#include "timeline/network_layers.hpp"

namespace gpuwhy::timeline {
namespace {

// A marker is judged by some of its stretches, so that the search stays quick in a long trace.
constexpr std::size_t most_stretches = 48, fewest_stretches = 8, most_marks_read = 30'000;
// A layer of a network uses up to about twenty different kernels.
constexpr std::size_t symbols_of_whole_step = 30;

using Positions = std::vector<std::uint32_t>;

struct Candidate {
  std::uint32_t marker;
  Positions ends;
};

/// Each symbol's occurrences; and where it comes in runs, the ends of those too.
std::vector<Candidate> candidates_in(std::span<const Mark> marks) {
  std::unordered_map<std::uint32_t, Positions> positions;
  for (std::uint32_t i = 0; i < marks.size(); ++i) positions[marks[i].symbol].push_back(i);
  std::vector<Candidate> all;
  for (auto& [symbol, every] : positions) {
    Positions run_ends;
    for (std::size_t i = 0; i < every.size(); ++i) {
      if (i + 1 == every.size() || every[i + 1] != every[i] + 1) run_ends.push_back(every[i]);
    }
    if (run_ends.size() < every.size()) all.push_back({symbol, std::move(run_ends)});
    all.push_back({symbol, std::move(every)});
  }
  std::erase_if(all, [](const Candidate& one) { return one.ends.size() < fewest_markers; });
  return all;
}

/// Two loops may well be equally long, but one ends before the other begins.
bool are_of_one_loop(const Candidate& one, const Candidate& other) {
  return one.ends.size() == other.ends.size() && one.ends.front() < other.ends.back() &&
         other.ends.front() < one.ends.back();
}

struct Occurrences {
  const Mark* example = nullptr;
  std::vector<std::uint32_t> counts;
  double total = 0, seconds = 0;
};

/// How often each symbol comes in each of `looked_at` stretches, spread over the candidate's.
std::unordered_map<std::uint32_t, Occurrences> count_symbols(std::span<const Mark> marks,
                                                             const Positions& ends,
                                                             std::size_t looked_at) {
  std::unordered_map<std::uint32_t, Occurrences> found;
  const std::size_t stretches = ends.size() - 1;
  const std::size_t stride = stretches / looked_at;
  for (std::size_t n = 0; n < looked_at; ++n) {
    // The varying offset keeps the choice from falling in step with an outer loop. Taking
    // neighbours keeps either of two alternating stretches from seeming the usual one.
    const std::size_t pair = n - n % 2;
    const std::size_t stretch = pair * stretches / looked_at + pair * pair * 7 / 4 % stride + n % 2;
    for (std::size_t i = ends[stretch] + 1; i <= ends[stretch + 1]; ++i) {
      Occurrences& symbol = found[marks[i].symbol];
      if (symbol.example == nullptr) symbol = {&marks[i], std::vector<std::uint32_t>(looked_at)};
      ++symbol.counts[n];
      ++symbol.total;
      symbol.seconds += marks[i].seconds;
    }
  }
  return found;
}

/// Whether most stretches hold some product, which changing shapes may give different kernels.
bool mostly_multiply(const std::unordered_map<std::uint32_t, Occurrences>& symbols,
                     std::size_t looked_at) {
  std::size_t with_product = 0;
  for (std::size_t n = 0; n < looked_at; ++n) {
    if (std::ranges::any_of(symbols, [&](const auto& entry) {
          return entry.second.example->multiplies && entry.second.counts[n] > 0;
        }))
      ++with_product;
  }
  return 2 * with_product > looked_at;
}

void measure_stretches(const Positions& ends, Pattern& pattern) {
  constexpr std::size_t most_read = 1000;
  record::Samples sizes;
  for (std::size_t i = ends.size() - std::min(ends.size(), most_read); i + 1 < ends.size(); ++i)
    sizes.push_back(ends[i + 1] - ends[i]);
  const double usual = *record::median(sizes);
  const auto as_usual = std::ranges::count_if(
      sizes, [&](double size) { return std::abs(size - usual) <= 0.3 * usual; });
  pattern.usual_length = usual;
  pattern.regularity = static_cast<double>(as_usual) / static_cast<double>(sizes.size());
}

/// `around_loop` lets a whole step run an inner loop any number of times, as over a sequence. A
/// layer always may, over its experts.
std::optional<Pattern> assess(std::span<const Mark> marks, double busy_seconds,
                              const Candidate& candidate, bool around_loop) {
  const Positions& ends = candidate.ends;
  const std::size_t stretches = ends.size() - 1;
  const std::size_t affordable = most_marks_read * (ends.size() - 1) / (ends.back() - ends.front());
  const std::size_t looked_at =
      std::min(stretches, std::clamp(affordable, fewest_stretches, most_stretches));
  // By the markers and not the stretches, or a rare marker would lose a whole step at the edges.
  const double scale = static_cast<double>(ends.size()) / static_cast<double>(looked_at);

  Pattern pattern{.marker = candidate.marker};
  measure_stretches(ends, pattern);
  double steady_marks = 0;
  const auto explain = [&](std::uint32_t symbol, const Occurrences& seen, double count) {
    steady_marks += scale * count;
    pattern.steady_seconds += scale * seen.seconds * count / seen.total;
    pattern.symbols.push_back(symbol);
  };
  const double fewest_alike = steady_share * static_cast<double>(looked_at);
  auto symbols = count_symbols(marks, ends, looked_at);
  pattern.multiplies = mostly_multiply(symbols, looked_at);
  std::vector<std::uint32_t> varying;
  for (auto& [symbol, seen] : symbols) {
    std::ranges::sort(seen.counts);
    const double usual = seen.counts[(looked_at - 1) / 2];
    if (usual > 0) pattern.common_symbols.push_back(symbol);
    const auto as_usual = std::ranges::count_if(
        seen.counts, [&](double count) { return std::abs(count - usual) <= usual / 10; });
    if (usual == 0 || static_cast<double>(as_usual) < fewest_alike) {
      if (seen.example->is_kernel) ++pattern.other_kernels;
      if (seen.counts[looked_at / 10] > 0) varying.push_back(symbol);
      continue;
    }
    double explained = 0;
    for (const double count : seen.counts) explained += std::min(count, usual);
    explain(symbol, seen, explained);
    pattern.seconds_a_stretch += usual * seen.seconds / seen.total;
    pattern.replays_graph = pattern.replays_graph || seen.example->is_graph;
    pattern.optimises = pattern.optimises || seen.example->optimises;
    if (seen.example->attends) pattern.attentions = std::max(pattern.attentions, usual);
    if (seen.example->normalises) pattern.normalisations = std::max(pattern.normalisations, usual);
    if (seen.example->is_kernel) ++pattern.kernels;
    pattern.is_whole_step = pattern.is_whole_step || seen.example->of_whole_step;
  }
  if (((around_loop && pattern.is_whole_step) || is_one_layer(pattern)) &&
      pattern.symbols.size() >= fewest_new_symbols) {
    for (const std::uint32_t symbol : varying)
      explain(symbol, symbols[symbol], symbols[symbol].total);
  }
  if (pattern.kernels == 0) return std::nullopt;
  std::ranges::sort(pattern.symbols);
  std::ranges::sort(pattern.common_symbols);
  pattern.is_whole_step = pattern.is_whole_step || pattern.symbols.size() >= symbols_of_whole_step;
  pattern.weight = std::min(steady_marks / static_cast<double>(marks.size()), 1.0) +
                   std::min(pattern.steady_seconds / busy_seconds, 1.0);
  return pattern;
}

/// Whether the steps are those of `candidate`, which is rarer than the `leader` so far.
bool is_outer_loop(std::span<const Mark> marks, const Candidate& candidate, const Pattern& pattern,
                   const Candidate& leader, const Pattern& chosen) {
  const std::size_t count = candidate.ends.size();
  // A few uneven stretches are two different parts of a rare outer step.
  const bool recurs = count >= fewest_stretches || pattern.regularity >= regular_share;
  // A library chooses its product's kernel by the shape, so each marks only some of the steps.
  // Layers that attend lead on to their pass from any marker.
  const bool of_one_shape = marks[candidate.ends.front()].multiplies && chosen.attentions == 0 &&
                            chosen.regularity >= regular_share &&
                            pattern.usual_length == chosen.usual_length;
  return recurs && !of_one_shape && !is_logging(marks, candidate.ends, pattern, chosen) &&
         encloses(pattern, chosen, leader.ends.size() / count);
}

}  // namespace

std::optional<Pattern> find_pattern(std::span<const Mark> marks,
                                    std::span<const std::uint32_t> known) {
  double busy_seconds = 1e-9;
  for (const Mark& mark : marks) busy_seconds += mark.seconds;
  std::vector<Candidate> candidates = candidates_in(marks);
  const auto is_known = [&](std::uint32_t marker) { return std::ranges::count(known, marker) > 0; };
  // Of equally frequent markers the last in the step comes first: it leaves the warm-up step out.
  std::ranges::sort(candidates, std::greater(), [&](const Candidate& one) {
    return std::tuple(one.ends.size(), is_known(one.marker), one.ends.back());
  });

  constexpr std::size_t tries_for_a_count = 3;
  std::optional<Pattern> chosen;
  const Candidate* leader = nullptr;
  double best_weight = 0;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    const std::size_t count = candidate.ends.size();
    if (i >= tries_for_a_count && are_of_one_loop(candidates[i - tries_for_a_count], candidate))
      continue;
    std::optional<Pattern> pattern =
        assess(marks, busy_seconds, candidate, chosen && !chosen->is_whole_step);
    if (!pattern) continue;
    // A marker that also comes during set-up or logging is a little too frequent.
    const bool cleaner = chosen && count < leader->ends.size() &&
                         4 * count >= 3 * leader->ends.size() && !is_known(chosen->marker) &&
                         pattern->symbols.size() >= chosen->symbols.size() &&
                         pattern->weight >= 0.985 * best_weight;
    // One that comes twice in a step cuts it into unequal parts.
    const bool evener = chosen && 4 * count >= leader->ends.size() &&
                        pattern->regularity > chosen->regularity + 0.15 &&
                        pattern->weight >= 0.9 * chosen->weight;
    if (chosen && !cleaner && !evener &&
        !is_outer_loop(marks, candidate, *pattern, *leader, *chosen))
      continue;
    best_weight = cleaner ? std::max(best_weight, pattern->weight) : pattern->weight;
    chosen = std::move(pattern);
    leader = &candidate;
  }
  if (!chosen) return std::nullopt;
  chosen->ends = leader->ends;
  for (const Mark& mark :
       marks.subspan(chosen->ends.front(), chosen->ends.back() - chosen->ends.front())) {
    if (mark.is_copy && !std::ranges::binary_search(chosen->symbols, mark.symbol))
      chosen->other_copy_seconds += mark.seconds;
  }
  return chosen;
}

}  // namespace gpuwhy::timeline
