#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "timeline/event.hpp"
#include "timeline/tally.hpp"

namespace gpuwhy::timeline {

/// What the collector has found out about a kernel, apart from its timing.
struct KernelFacts {
  std::uint64_t mapped_bytes = 0, managed_bytes = 0;
  bool debug = false;
};

/// Sums per kernel, kind of copy and call.
class Uses {
 public:
  struct Kernel {
    UseTally tally;
    double shortest_seconds = 0, alone_seconds = 0;
    std::uint64_t blocks = 0;
    int block_threads = 0;
  };

  /// Each counts the event, and returns sums that stay where they are.
  Kernel& count_kernel(const Event& kernel);
  UseTally& count_copy(const Event& copy);
  UseTally& count_call(const Event& call);

  UseTally& copies_like(const Event& copy);
  KernelFacts& facts(std::uint32_t name) { return facts_[name]; }
  void set_multiprocessors(std::uint8_t gpu, int count) { multiprocessors_[gpu] = count; }

  void finish(record::Program& program, const Wording& names, const Wording& sites) const;

 private:
  struct Copies {
    UseTally tally;
    std::uint64_t bytes = 0;
  };
  Copies& group_of(const Event& copy);

  std::unordered_map<std::uint64_t, Kernel> kernels_;
  std::map<std::tuple<Direction, Memory, unsigned>, Copies> copies_;
  std::unordered_map<std::uint32_t, UseTally> calls_;
  std::unordered_map<std::uint32_t, KernelFacts> facts_;
  std::map<std::uint8_t, int> multiprocessors_;
};

}  // namespace gpuwhy::timeline
