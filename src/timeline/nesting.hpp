#pragma once

#include "timeline/pattern.hpp"

// Of two loops, one within the other, which has the steps.
namespace gpuwhy::timeline {

/// Whether a rarer marker, which comes at `ends`, only reports on the loop of `chosen` now and
/// then.
bool is_logging(std::span<const Mark> marks, std::span<const std::uint32_t> ends,
                const Pattern& rarer, const Pattern& chosen);

/// Whether a rarer marker's stretches are the steps, and those of `chosen` only parts of them. Each
/// holds `times` of those.
bool encloses(const Pattern& rarer, const Pattern& chosen, std::size_t times);

}  // namespace gpuwhy::timeline
