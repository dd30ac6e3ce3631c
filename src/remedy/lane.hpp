#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include "platform/pages.hpp"
#include "remedy/crew.hpp"
#include "remedy/dma_queue.hpp"

namespace gpuwhy::remedy {

struct Settings {
  std::size_t ring_bytes = std::size_t{32} << 20U;
  std::size_t piece_bytes = std::size_t{128} << 10U;
  /// Smaller copies gain too little over the driver to be worth a thread's waking.
  std::size_t smallest_bytes = std::size_t{1} << 20U;
  /// Threads beside the caller; by default one less than the usable CPUs, up to a limit.
  std::optional<unsigned> helpers;
};

/// What staging needs for one GPU: a pinned ring, a crew, and a queue in each of its contexts.
/// One thread at a time may use it.
class Lane {
 public:
  Lane(const cuda::Driver& driver, const Settings& settings);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  /// Whether all earlier work in `stream` has finished; with `wait`, waits for that.
  bool reach_end_of(CUstream stream, bool wait);

  /// Returns when the copy is complete. Throws cuda::Error.
  void copy(const Transfer& transfer);

 private:
  struct Context {
    explicit Context(const cuda::Driver& driver);
    unsigned long long id = 0;
    CUevent barrier{};
    DmaQueue dma;
  };

  Context& current_context();

  const cuda::Driver& driver_;
  Settings settings_;
  unsigned helpers_;
  MoveBytes streaming_ = streaming_movers().front();
  platform::Pages ring_;
  Crew crew_;
  std::map<CUcontext, std::unique_ptr<Context>> contexts_;
};

}  // namespace gpuwhy::remedy
