#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "cuda/driver.hpp"

namespace gpuwhy::remedy {

/// The pinned buffers that a program has been copying. After a pause, asking the driver about an
/// address takes a tenth as long as a pinned copy of 1 MiB. Safe for many threads: a stale or torn
/// range only leaves a few copies to the driver. Members throw cuda::Error.
class PinnedRanges {
 public:
  /// A range is checked with the driver once in this many uses, since it may have been unpinned.
  static constexpr unsigned uses_per_check = 16;
  /// So that a program with more buffers than are remembered pays little for the attempt. Odd, so
  /// that of two addresses that take turns, both are looked up.
  static constexpr unsigned offers_per_look_up = 7;

  explicit PinnedRanges(const cuda::Driver& driver) : driver_(driver) {}

  bool hold(const void* address);

  /// Names an address that the driver knows, and that may be pinned.
  void offer(const void* address);

 private:
  struct Range {
    std::atomic<CUdeviceptr> start{0};
    std::atomic<std::size_t> bytes{0};
    std::atomic<unsigned> uses{0};
  };

  const cuda::Driver& driver_;
  std::atomic<unsigned> offers_{0}, learnt_{0};
  std::array<Range, 8> ranges_;
};

}  // namespace gpuwhy::remedy
