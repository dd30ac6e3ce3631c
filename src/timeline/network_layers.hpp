#pragma once

#include "timeline/pattern.hpp"

// The layers of a network repeat as steps do.
namespace gpuwhy::timeline {

// Large networks have about a hundred layers, or as many experts at work in one.
inline constexpr std::size_t most_layers = 128;

/// A transformer's layer attends once. It may copy as a whole step does: to choose its experts, or
/// to fetch weights that are kept on the host.
bool is_at_most_a_layer(const Pattern& pattern);
bool is_one_layer(const Pattern& pattern);

/// Whether the stretches are the layers of a network that runs too seldom to show steps.
bool are_layers(std::span<const Mark> marks, const Pattern& pattern);

/// A model of identical layers repeats one stretch and nothing else. Its steps still show in time,
/// since the host takes a little longer to begin one. Returns how many stretches make a step.
std::size_t stretches_in_a_step(std::span<const Mark> marks, const Pattern& pattern);

}  // namespace gpuwhy::timeline
