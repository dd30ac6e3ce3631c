#include "remedy/ways.hpp"

#include <algorithm>

namespace gpuwhy::remedy {
namespace {

// Pushing lines to the shared cache halves a thread's rate, which only a large crew makes up for.
constexpr unsigned helpers_to_demote = 9;
// Emptying the ring is lighter work than filling it, and this many keep up with the fastest link.
constexpr unsigned most_download_helpers = 13;
// The link writes slowly into lines that a core still holds. With so few, each core's share of the
// ring is about twice its cache.
constexpr unsigned few_download_helpers = 7;

}  // namespace

std::vector<Way> upload_ways(std::size_t ring_bytes, unsigned helpers) {
  std::vector<Way> ways{{interleaving_mover(), ring_bytes, helpers},
                        {move_through_cache, ring_bytes, helpers}};
  if (const MoveBytes demoting = demoting_mover()) {
    // This lives in the shared cache, so it takes less of the ring.
    ways.insert(helpers >= helpers_to_demote ? ways.begin() : ways.end(),
                {demoting, ring_bytes / 16 * 5, helpers});
  }
  return ways;
}

std::vector<Way> download_ways(std::size_t ring_bytes, unsigned helpers) {
  const unsigned many = std::min(helpers, most_download_helpers);
  std::vector<Way> ways{{interleaving_mover(), ring_bytes, many}};
  if (many > few_download_helpers)
    ways.push_back({interleaving_mover(), ring_bytes, few_download_helpers});
  ways.push_back({move_through_cache, ring_bytes, many});
  return ways;
}

}  // namespace gpuwhy::remedy
