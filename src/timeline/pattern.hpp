#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "timeline/event.hpp"

// Finds what repeats in a GPU's work.
//
// A step is the stretch from one occurrence of some operation, the marker, to the next. Under a
// marker, an operation is steady if most stretches hold it equally often. A transformer's work
// might run
//
//   upload embed (norm attend mix) × 12 loss (backward) × 12 update upload embed ...
//
// Under `attend` only three operations are steady: that is a layer. Under `update` all are: that
// is the step. Under a download that logs every twentieth step, all are too, but it explains next
// to nothing that `update` does not. So the marker is the most frequent one, unless a rarer one
// explains clearly more.
namespace gpuwhy::timeline {

// Three like stretches; fewer happen by chance while a program sets up.
inline constexpr std::size_t fewest_markers = 4;
// The share of the stretches in which a steady operation comes equally often.
inline constexpr double steady_share = 0.6;
// Warming up, logging and evaluation make the other stretches of a loop longer.
inline constexpr double regular_share = 0.7;
// Logging and tests for convergence add fewer to a loop.
inline constexpr std::size_t fewest_new_symbols = 4;

/// One operation: a kernel, a copy, a whole graph, or a wait for the GPU.
struct Mark {
  /// What it is ordered by: a wait's end, and else its start.
  Nanoseconds at = 0;
  Nanoseconds end = 0, launched = 0;
  /// Equal for operations that are alike.
  std::uint32_t symbol = 0;
  float seconds = 0;
  /// The low bits of the launching thread's id.
  std::uint16_t thread = 0;
  bool is_kernel = false, is_copy = false, is_graph = false, checks_candidate = false;
  bool multiplies = false, normalises = false, attends = false, optimises = false,
       downloads = false;
  /// Whole steps have these, and most layers do not: a copy over the link, an optimizer, a large
  /// graph.
  bool of_whole_step = false;
};

struct Pattern {
  std::uint32_t marker = 0;
  /// Where in the marks each stretch ends. The first only begins one.
  std::vector<std::uint32_t> ends;
  /// The steady operations' symbols, sorted.
  std::vector<std::uint32_t> symbols;
  /// Those that most stretches hold, however often; sorted. Threads that launch side by side
  /// make few of them steady.
  std::vector<std::uint32_t> common_symbols;
  /// The steady operations' share of the marks, plus their share of the GPU's time: 0 to 2.
  double weight = 0;
  /// The share of the stretches that are of about the usual length.
  double regularity = 0;
  /// How many marks that is.
  double usual_length = 0;
  double steady_seconds = 0, seconds_a_stretch = 0, other_copy_seconds = 0;
  bool is_whole_step = false, replays_graph = false, optimises = false, multiplies = false;
  /// How many of `symbols` are kernels.
  std::size_t kernels = 0;
  /// How often the commonest steady kernel of attention, and of normalisation, comes in a stretch.
  double attentions = 0, normalisations = 0;
  /// How many kinds of kernel come in some stretches and are not steady.
  std::size_t other_kernels = 0;
};

/// Among markers that are as good, one of `known` is preferred.
std::optional<Pattern> find_pattern(std::span<const Mark> marks,
                                    std::span<const std::uint32_t> known);

}  // namespace gpuwhy::timeline
