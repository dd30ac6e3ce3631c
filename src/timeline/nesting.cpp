#include "timeline/nesting.hpp"

#include <algorithm>
#include <utility>

#include "timeline/network_layers.hpp"

namespace gpuwhy::timeline {
namespace {

/// Whether a stretch between `ends` has a download after which those of `chosen` go straight on. A
/// step would begin with something of its own: an upload, an embedding, a fill.
bool resumes_after_download(std::span<const Mark> marks, std::span<const std::uint32_t> ends,
                            const Pattern& chosen) {
  const std::size_t middle = (ends.size() - 1) / 2;
  const auto stretch = marks.subspan(ends[middle], ends[middle + 1] - ends[middle]);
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
    const auto rest = marks.subspan(ends[middle] + i + 1);
    const auto next = std::min(rest.size(), static_cast<std::size_t>(2 * chosen.usual_length));
    if (std::ranges::none_of(rest.first(next), is_foreign)) return true;
  }
  return false;
}

}  // namespace

bool is_logging(std::span<const Mark> marks, std::span<const std::uint32_t> ends,
                const Pattern& rarer, const Pattern& chosen) {
  constexpr std::size_t most_new_kernels = 8;
  constexpr double fewest_steps_between = 5, more_than_plain_layers = 10, little_more = 1.1;
  const double times = rarer.usual_length / chosen.usual_length;
  if (chosen.is_whole_step || rarer.optimises || rarer.attentions > 0 || rarer.normalisations > 0)
    return false;
  // Like layers and a head look the same, but those are few and their passes many.
  const bool is_seldom = rarer.multiplies ? times >= std::max(more_than_plain_layers,
                                                              static_cast<double>(ends.size()) / 2)
                                          : times >= fewest_steps_between;
  return is_seldom && rarer.kernels <= chosen.kernels + most_new_kernels &&
         rarer.seconds_a_stretch < little_more * times * chosen.seconds_a_stretch &&
         resumes_after_download(marks, ends, chosen);
}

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

}  // namespace gpuwhy::timeline
