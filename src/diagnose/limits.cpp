#include "diagnose/limits.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace gpuwhy::diagnose {
namespace {

// Transfers a second times the line code's payload: 8b/10b, then 128b/130b, then 242B/256B flits.
constexpr std::array lane_bytes_per_second{2.5e9 / 10,           5e9 / 10,
                                           8e9 / 8 * 128 / 130,  16e9 / 8 * 128 / 130,
                                           32e9 / 8 * 128 / 130, 64e9 / 8 * 242 / 256,
                                           128e9 / 8 * 242 / 256};
constexpr int most_lanes = 32;

bool is_beaten(const LinkMode& mode, const record::Gpu& gpu) {
  const record::BothWays& pinned = gpu.copies.pinned;
  return std::max(pinned.up.typical(), pinned.down.typical()) > mode.bytes_per_second();
}

}  // namespace

double LinkMode::bytes_per_second() const {
  return lane_bytes_per_second.at(static_cast<std::size_t>(generation) - 1) * width;
}

std::string LinkMode::text() const { return fmt::format("PCIe {} x{}", generation, width); }

std::optional<LinkMode> link_mode(std::optional<int> generation, std::optional<int> width) {
  if (generation < 1 || generation > std::ssize(lane_bytes_per_second) || width < 1 ||
      width > most_lanes) {
    return std::nullopt;
  }
  return LinkMode{*generation, *width};
}

std::optional<LinkMode> trained_link(const record::Gpu& gpu) {
  const record::Link& link = gpu.link;
  std::optional<LinkMode> mode = link_mode(link.generation, link.width);
  if (!mode && !link.path.empty())
    mode = link_mode(link.path.back().generation, link.path.back().width);
  if (!mode || gpu.integrated == true || is_beaten(*mode, gpu)) return std::nullopt;
  return mode;
}

std::vector<Hop> believable_hops(const record::Gpu& gpu) {
  std::vector<Hop> hops;
  if (is_virtualized(gpu)) return hops;  // A hypervisor makes its bridges up.
  const std::vector<record::Port>& path = gpu.link.path;
  // Ports pair off from the bottom: a switch adds one facing up and one facing down.
  for (std::size_t end = path.size(); end >= 2; end -= 2) {
    const record::Port& lower = path[end - 1];
    const auto mode = link_mode(lower.generation, lower.width);
    const bool tunnelled = end < path.size() && is_external(gpu);
    if (mode && !tunnelled && !is_beaten(*mode, gpu)) hops.push_back({path[end - 2], lower, *mode});
  }
  return hops;
}

std::optional<LinkMode> narrowest_link(const record::Gpu& gpu) {
  std::optional<LinkMode> narrowest = trained_link(gpu);
  if (!narrowest) return std::nullopt;
  for (const Hop& hop : believable_hops(gpu)) {
    if (hop.trained.bytes_per_second() < narrowest->bytes_per_second()) narrowest = hop.trained;
  }
  return narrowest;
}

bool is_external(const record::Gpu& gpu) {
  return std::ranges::any_of(gpu.link.path,
                             [](const record::Port& port) { return port.external == true; });
}

bool is_virtualized(const record::Gpu& gpu) {
  return gpu.virtualization.value_or("none") != "none";
}

std::optional<double> memory_limit(const record::Gpu& gpu) {
  if (gpu.integrated == true || gpu.mig == true || gpu.virtualization == "vgpu")
    return std::nullopt;
  if (gpu.memory_mhz < 1 || gpu.memory_bus_bits < 1) return std::nullopt;
  return 2 * *gpu.memory_mhz * 1e6 * *gpu.memory_bus_bits / 8;
}

std::optional<double> fastest_first_call(const std::vector<record::Start>& starts) {
  std::optional<double> fastest;
  for (const record::Start& start : starts) {
    const auto seconds = start.first_call_seconds();
    if (seconds > 0 && (!fastest || seconds < fastest)) fastest = seconds;
  }
  return fastest;
}

}  // namespace gpuwhy::diagnose
