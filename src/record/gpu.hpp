#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/samples.hpp"

// What each field means is in storage/fields.hpp, from which the JSON Schema is made.
namespace gpuwhy::record {

struct Failure {
  std::optional<std::string> call;
  std::optional<int> code;
  std::string text;
};

struct Start {
  std::optional<double> library_seconds, init_seconds, context_seconds, kernel_seconds,
      exit_seconds;

  /// What a program waits for in its first CUDA call.
  [[nodiscard]] std::optional<double> first_call_seconds() const;
};

struct BothWays {
  Rate up, down;
};

struct NodeCopies {
  int node = 0;
  BothWays pinned, pageable;
};

struct SizeSweep {
  std::vector<Rate> up, down;
};

struct Copies {
  BothWays pinned, pageable, staged, duplex;
  Rate up_with_all_gpus;
  Samples small_copy_seconds;
  std::vector<NodeCopies> by_node;
  SizeSweep pinned_by_size, pageable_by_size;
};

struct Port {
  std::string address;
  std::optional<int> generation, width, max_generation, max_width;
  std::optional<bool> external;
};

struct Link {
  std::optional<int> generation, width, idle_generation, idle_width;
  std::optional<int> max_generation, max_width, card_generation;
  std::optional<std::uint64_t> replays_before, replays_after;
  std::vector<Port> path;
};

struct ClockReading {
  std::optional<double> seconds, sm_mhz, memory_mhz, celsius, watts;
  std::optional<std::vector<std::string>> reasons;
};

/// The words in ClockReading::reasons.
namespace reason {
inline constexpr const char* application_clocks = "application-clocks";
inline constexpr const char* power_cap = "power-cap";
inline constexpr const char* hardware_slowdown = "hardware-slowdown";
inline constexpr const char* sync_boost = "sync-boost";
inline constexpr const char* software_thermal = "software-thermal";
inline constexpr const char* hardware_thermal = "hardware-thermal";
inline constexpr const char* power_brake = "power-brake";
inline constexpr const char* display_clocks = "display-clocks";
}  // namespace reason

struct Clocks {
  std::optional<double> max_sm_mhz, limit_watts, default_limit_watts;
  ClockReading idle;
  std::vector<ClockReading> under_load;
};

struct Activity {
  std::optional<int> other_processes;
  std::optional<double> utilization_percent, link_bytes_per_second;
  Samples time_sliced_share;

  /// Whether some other process was working on the GPU at any time that gpuwhy looked.
  [[nodiscard]] bool busy() const;
};

struct GridPoint {
  std::uint64_t blocks = 0;
  Rate rate;
};

struct Kernels {
  Samples launch_seconds, launch_and_wait_seconds;
  std::vector<GridPoint> grid_sweep;
};

struct Managed {
  std::optional<bool> supported, concurrent;
  Rate device_reference, mapped_reference, first_pass, later_passes, prefetched_pass;
  Samples prefetch_seconds;
};

struct Peer {
  int gpu = 0;
  std::optional<bool> access;
  Rate direct, through_host;
};

struct Gpu {
  int index = 0;
  std::optional<std::string> name, pci_address, compute_capability, compute_mode, virtualization;
  std::optional<int> multiprocessors, memory_bus_bits, near_node;
  std::optional<std::uint64_t> memory_bytes, free_bytes, cache_bytes;
  std::optional<double> memory_mhz;
  std::optional<bool> integrated, geforce, persistence, mig;
  std::optional<Failure> context_failure;
  std::vector<Start> starts_alone;
  Activity activity;
  Link link;
  Clocks clocks;
  Copies copies;
  Rate device_memory;
  Kernels kernels;
  Managed managed;
  std::vector<Peer> peers;
};

}  // namespace gpuwhy::record
