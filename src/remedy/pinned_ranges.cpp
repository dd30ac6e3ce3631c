#include "remedy/pinned_ranges.hpp"

#include "remedy/transfer.hpp"

namespace gpuwhy::remedy {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

}  // namespace

bool PinnedRanges::hold(const void* address) {
  for (Range& range : ranges_) {
    if (cuda::as_device_pointer(address) - range.start.load(relaxed) >= range.bytes.load(relaxed))
      continue;
    if ((range.uses.fetch_add(1, relaxed) + 1) % uses_per_check != 0) return true;
    const auto pinned = pinned_buffer_at(driver_, address);
    range.start.store(cuda::as_device_pointer(pinned.data()), relaxed);
    range.bytes.store(pinned.size(), relaxed);
    return !pinned.empty();
  }
  return false;
}

void PinnedRanges::offer(const void* address) {
  if ((offers_.fetch_add(1, relaxed) + 1) % offers_per_look_up != 0) return;
  const auto pinned = pinned_buffer_at(driver_, address);
  if (pinned.empty()) return;
  Range& oldest = ranges_[learnt_.fetch_add(1, relaxed) % ranges_.size()];
  oldest.start.store(cuda::as_device_pointer(pinned.data()), relaxed);
  oldest.bytes.store(pinned.size(), relaxed);
}

}  // namespace gpuwhy::remedy
