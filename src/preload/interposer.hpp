#pragma once

#include <atomic>
#include <functional>

#include "preload/statistics.hpp"
#include "remedy/staged_copier.hpp"

namespace gpuwhy::preload {

/// The process's one staged copier, in front of the real driver.
class Interposer {
 public:
  /// Made at the first call and never destroyed: programs copy from their own exit handlers.
  static Interposer& instance() noexcept;

  /// The real driver's function of that name; null if it has none.
  [[nodiscard]] void* real(const char* symbol) const noexcept {
    return driver_.library.find(symbol);
  }

  /// Whether a copy of this size needs nothing of the interposer. It touches one word, since after
  /// a pause every further page costs a small copy some of its speed.
  static bool ignores(std::size_t bytes) noexcept {
    return bytes < ignored_below.load(std::memory_order_relaxed);
  }

  CUresult copy(const remedy::CopyRequest& request,
                const std::function<CUresult()>& forward) noexcept;

  /// Prints the statistics, if the user asked for them.
  static void report_at_exit() noexcept;

 private:
  Interposer();

  static inline std::atomic<std::size_t> ignored_below{0};

  cuda::Driver driver_;
  bool staging_;
  bool counting_;
  remedy::StagedCopier copier_;
};

}  // namespace gpuwhy::preload
