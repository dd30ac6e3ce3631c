#pragma once

#include <string>
#include <vector>

#include "diagnose/diagnose.hpp"
#include "record/record.hpp"

namespace gpuwhy::test {

inline record::Rate gbps(double rate) { return {1U << 30U, {rate * 1e9}}; }

inline record::BothWays both_ways(double rate) { return {gbps(rate), gbps(rate)}; }

inline record::Start start_taking(double seconds) { return {0.01, seconds / 2, seconds / 2}; }

/// One GPU on a PCIe 4 x16 link, about which no rule has anything to say.
inline record::Record healthy_record() {
  record::Record record;
  record.host = {.name = "node7", .cpus = 32, .memory = {{.threads = 32, .rate = gbps(200)}}};
  record.driver = {.release = "580.00.01", .visible_gpus = 1};
  record.startup = {{start_taking(0.2)}, {start_taking(0.2)}};
  record::Gpu& gpu = record.gpus.emplace_back();
  gpu = {.name = "Test GPU",
         .pci_address = "0000:10:00.0",
         .memory_bus_bits = 384,
         .memory_mhz = 8000,
         .mig = false};
  gpu.link = {
      .generation = 4, .width = 16, .max_generation = 4, .max_width = 16, .card_generation = 4};
  gpu.copies = {.pinned = both_ways(25), .pageable = both_ways(22)};
  gpu.device_memory = gbps(650);
  return record;
}

/// Each finding as "id severity".
inline std::vector<std::string> verdicts(const record::Record& record) {
  std::vector<std::string> lines;
  for (const diagnose::Finding& finding : diagnose::diagnose(record)) {
    lines.push_back(finding.id + " " + name(finding.severity));
  }
  return lines;
}

}  // namespace gpuwhy::test
