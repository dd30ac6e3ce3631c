#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include "platform/pages.hpp"
#include "remedy/crew.hpp"
#include "remedy/dma_queue.hpp"
#include "remedy/settings.hpp"
#include "remedy/ways.hpp"

namespace gpuwhy::remedy {

/// The size of a copy's pieces. A large download takes longer ones, with which the link writes
/// into the ring faster.
std::size_t piece_bytes_for(const Transfer& transfer, std::size_t ring_bytes,
                            std::size_t short_bytes);

/// What staging needs for one GPU: a pinned ring, a crew, and a queue in each of its contexts.
/// One thread at a time may use it. Members throw cuda::Error.
class Lane {
 public:
  Lane(const cuda::Driver& driver, const Settings& settings, unsigned helpers);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  [[nodiscard]] unsigned helpers() const { return helpers_; }

  /// Readies the lane for a copy in the current context.
  void prepare();

  /// Whether all earlier work in `stream` has finished; with `wait`, waits for that.
  bool reach_end_of(CUstream stream, bool wait);

  /// Faults in memory on all the crew's threads at once, overwriting some of it.
  void fault_in(std::span<std::byte> memory);

  /// Both return when the copy is complete.
  void stage(const Transfer& transfer, const Way& way);
  void copy_by_driver(const Transfer& transfer);

 private:
  struct Context {
    Context(const cuda::Driver& driver, unsigned long long context_id);
    unsigned long long id;
    CUevent barrier{};
    DmaQueue dma;
  };

  const cuda::Driver& driver_;
  std::size_t piece_bytes_;
  unsigned helpers_;
  platform::Pages ring_;
  std::size_t next_offset_ = 0;
  Crew crew_;
  std::map<CUcontext, std::unique_ptr<Context>> contexts_;
  Context* current_ = nullptr;
};

}  // namespace gpuwhy::remedy
