#pragma once

#include <optional>
#include <queue>
#include <vector>

#include "timeline/gaps.hpp"
#include "timeline/uses.hpp"

namespace gpuwhy::timeline {

/// Walks through events in order of their start, and charges each moment to one layer. Events of
/// that layer share it equally. The cost of an event does not grow with how many overlap.
class Sweep {
 public:
  /// `partner` is a call's GPU work or the work's call, if known.
  void enter(const Event& event, const Event* partner);

  /// Time before the first event and after the last is the host's.
  record::Program finish(Nanoseconds start, Nanoseconds end, const Wording& names,
                         const Wording& sites);

  Uses& uses() { return uses_; }

  /// GPU work that arrived after the sweep had passed its end.
  [[nodiscard]] std::uint64_t late_events() const { return late_events_; }

 private:
  struct Running {
    Event event;
    Layer layer = Layer::host;
    bool blocks = false;
    double share_at_start = 0, alone_at_start = 0;
    UseTally *tally = nullptr, *copies = nullptr;
    Uses::Kernel* kernel = nullptr;

    bool operator<(const Running& other) const { return event.end > other.event.end; }
  };

  struct GpuState {
    unsigned kernels = 0;
    Nanoseconds changed = 0, busy_until = 0;
    std::uint16_t process = 0;
    double alone_seconds = 0;
  };

  void advance_to(Nanoseconds time);
  void charge_until(Nanoseconds time);
  void leave(const Running& running);
  void begin_kernel(Running& running, const Event* call);
  void begin_call(Running& running, const Event* work);
  Layer allocation_layer(const Event& call);
  GpuState& update_gpu(std::uint8_t gpu);

  std::optional<Nanoseconds> first_;
  Nanoseconds now_ = 0;
  std::priority_queue<Running> running_;
  ByLayer<unsigned> active_;
  /// The time charged so far to one event that had been in the layer all along.
  ByLayer<double> share_;
  std::array<GpuState, 256> gpus_{};
  /// By name: how many processes, which are numbered as they start, have been seen to run it.
  std::vector<std::uint32_t> run_by_;
  Gaps gaps_;
  Uses uses_;
  std::uint64_t unmatched_frees_ = 0, unmatched_reallocations_ = 0;
  std::uint64_t launches_ = 0, launched_kernels_ = 0, kernels_ = 0;
  std::uint64_t late_events_ = 0;
  int captures_ = 0;
  Nanoseconds faults_until_ = 0;
  double fault_seconds_ = 0, overlap_seconds_ = 0;
  std::uint64_t fault_groups_ = 0;
};

}  // namespace gpuwhy::timeline
