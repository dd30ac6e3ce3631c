#include "timeline/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

namespace gpuwhy::timeline {
namespace {

// Three like stretches; fewer happen by chance while a program sets up.
constexpr std::size_t fewest_markers = 4;
// A marker is judged by some of its stretches, so that the search stays quick in a long trace.
constexpr std::size_t most_stretches = 48, fewest_stretches = 8, most_marks_read = 30'000;
constexpr double steady_share = 0.6;
// Warming up, logging and evaluation make the other stretches of a loop longer.
constexpr double regular_share = 0.7;
// A layer of a network uses up to about twenty different kernels.
constexpr std::size_t symbols_of_whole_step = 30;
// Logging and tests for convergence add fewer to a loop.
constexpr std::size_t fewest_new_symbols = 4;
// Large networks have about a hundred layers, or as many experts at work in one.
constexpr std::size_t most_layers = 128;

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

/// A transformer's layer attends once. It may copy as a whole step does: to choose its experts, or
/// to fetch weights that are kept on the host.
bool is_at_most_a_layer(const Pattern& pattern) {
  constexpr double most_normalisations = 4;
  return pattern.attentions <= 1 && pattern.normalisations <= most_normalisations &&
         !pattern.optimises && !pattern.replays_graph;
}

bool is_one_layer(const Pattern& pattern) {
  return pattern.attentions == 1 && is_at_most_a_layer(pattern);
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

/// Whether a stretch of `candidate` has a download after which those of `chosen` go straight on. A
/// step would begin with something of its own: an upload, an embedding, a fill.
bool resumes_after_download(std::span<const Mark> marks, const Candidate& candidate,
                            const Pattern& chosen) {
  const std::size_t middle = (candidate.ends.size() - 1) / 2;
  const auto stretch =
      marks.subspan(candidate.ends[middle], candidate.ends[middle + 1] - candidate.ends[middle]);
  // What comes often in the stretch begins a loop between the two, as a solve does.
  const auto is_foreign = [&](const Mark& mark) {
    return mark.seconds > 0 && !std::ranges::binary_search(chosen.common_symbols, mark.symbol) &&
           std::cmp_less(std::ranges::count(stretch, mark.symbol, &Mark::symbol), fewest_markers);
  };
  // A report may take a few downloads. Looking at no more keeps the search quick.
  std::size_t downloads_left = 8;
  for (std::size_t i = 0; i < stretch.size() && downloads_left > 0; ++i) {
    if (!stretch[i].downloads) continue;
    --downloads_left;
    const auto rest = marks.subspan(candidate.ends[middle] + i + 1);
    const auto next = std::min(rest.size(), static_cast<std::size_t>(2 * chosen.usual_length));
    if (std::ranges::none_of(rest.first(next), is_foreign)) return true;
  }
  return false;
}

/// Whether a rarer marker only reports on the loop of `chosen` now and then.
bool is_logging(std::span<const Mark> marks, const Candidate& candidate, const Pattern& rarer,
                const Pattern& chosen) {
  constexpr std::size_t most_new_kernels = 8;
  constexpr double fewest_steps_between = 5, more_than_plain_layers = 10, little_more = 1.1;
  const double times = rarer.usual_length / chosen.usual_length;
  if (chosen.is_whole_step || rarer.optimises || rarer.attentions > 0 || rarer.normalisations > 0)
    return false;
  // Like layers and a head look the same, but those are few and their passes many.
  const bool is_seldom = rarer.multiplies
                             ? times >= std::max(more_than_plain_layers,
                                                 static_cast<double>(candidate.ends.size()) / 2)
                             : times >= fewest_steps_between;
  return is_seldom && rarer.kernels <= chosen.kernels + most_new_kernels &&
         rarer.seconds_a_stretch < little_more * times * chosen.seconds_a_stretch &&
         resumes_after_download(marks, candidate, chosen);
}

/// Whether a rarer marker's stretches are the steps, and those of `chosen` only parts of them. Each
/// holds `times` of those.
bool encloses(const Pattern& rarer, const Pattern& chosen, std::size_t times) {
  constexpr double clearly_more = 1.035, far_more = 1.25, most_of_the_work = 1.2;
  // Experts make a layer, and layers a pass.
  const bool is_next_level = chosen.attentions == 0 ? rarer.attentions == 1 : rarer.attentions > 1;
  if (is_at_most_a_layer(chosen) && is_next_level && times <= most_layers &&
      rarer.weight > 0.9 * chosen.weight &&
      rarer.symbols.size() >= chosen.symbols.size() + fewest_new_symbols)
    return true;
  // A loop that checks each parameter or box reads results as a step does, but runs no model.
  const bool runs_model = chosen.multiplies || chosen.optimises || chosen.replays_graph ||
                          chosen.attentions > 0 || chosen.normalisations > 0;
  if (chosen.is_whole_step && !runs_model && rarer.multiplies && times > 1 &&
      rarer.regularity >= regular_share && rarer.weight > chosen.weight)
    return true;
  // Changing shapes leave much of a step unsteady, and a few longer stretches may agree by chance.
  if (chosen.is_whole_step && chosen.regularity >= regular_share)
    return chosen.weight < most_of_the_work && rarer.weight > far_more * chosen.weight;
  const std::size_t symbols = chosen.symbols.size();
  // Logging and tests for convergence read something, or wait. What begins and ends the run of a
  // network's cells need not.
  const bool only_computes = chosen.multiplies && !chosen.is_whole_step &&
                             rarer.regularity >= regular_share && rarer.kernels > chosen.kernels &&
                             rarer.symbols.size() - rarer.kernels == symbols - chosen.kernels;
  return rarer.weight > clearly_more * chosen.weight ||
         (rarer.weight > 0.9 * chosen.weight &&
          ((only_computes && times > 1) ||
           rarer.symbols.size() >= symbols + std::max(fewest_new_symbols, symbols / 4)));
}

/// Whether the stretches are like layers of a network, and the network's head follows them at once.
/// After a loop of steps a program waits, or runs little more than a reduction.
bool lead_to_a_head(std::span<const Mark> marks, const Pattern& pattern) {
  constexpr std::size_t most_marks_of_a_layer = 120;
  const Positions& ends = pattern.ends;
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
  constexpr double nearly_all = 0.95;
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
    // A few uneven stretches are two different parts of a rare outer step.
    const bool recurs = count >= fewest_stretches || pattern->regularity >= regular_share;
    // A library chooses its product's kernel by the shape, so each marks only some of the steps.
    const bool of_one_shape = chosen && marks[candidate.ends.front()].multiplies &&
                              chosen->regularity >= nearly_all &&
                              pattern->usual_length == chosen->usual_length;
    if (chosen && !cleaner && !evener &&
        !(recurs && !of_one_shape && !is_logging(marks, candidate, *pattern, *chosen) &&
          encloses(*pattern, *chosen, leader->ends.size() / count)))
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
  if (pattern.is_whole_step || pattern.symbols.size() < fewest_symbols) return 1;
  record::Samples durations;
  record::Samples busy;
  for (std::size_t i = 1; i < std::min(pattern.ends.size(), most_read); ++i) {
    durations.push_back(to_seconds(marks[pattern.ends[i]].end - marks[pattern.ends[i - 1]].end));
    busy.push_back(busy_seconds_of(marks, pattern, i - 1));
  }
  const double usual = std::max(*record::median(durations), 1e-9);
  // Kernels may have a rhythm of their own, as when their data's alignment shifts.
  const double usually_busy = *record::median(busy);
  for (std::size_t i = 0; i < durations.size(); ++i) durations[i] -= busy[i] - usually_busy;
  double mean = 0;
  double variance = 1e-12;
  const auto count = static_cast<double>(durations.size());
  for (double& duration : durations)
    mean += (duration = std::clamp(duration / usual, 0.7, 1.3)) / count;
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
