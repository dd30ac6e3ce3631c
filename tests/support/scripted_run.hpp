#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "support/records.hpp"
#include "timeline/timeline.hpp"

namespace gpuwhy::test {

/// The events of a program with one thread and one stream, on a simulated clock. Times are seconds.
class ScriptedRun {
 public:
  using Kind = timeline::Kind;

  void host(double seconds) { host_ += std::llround(seconds * 1e9); }

  void call(const char* name, double seconds) {
    const auto start = host_;
    host(seconds);
    add_call(name, start);
  }

  void within_driver(Kind kind, double seconds) {
    const auto start = host_;
    host(seconds);
    events.push_back({.start = start, .end = host_, .kind = kind});
  }

  void kernel(const char* name, double seconds, double call_seconds = 3e-6,
              std::uint64_t blocks = 4096) {
    call("cuLaunchKernel", call_seconds);
    queue({.amount = blocks,
           .name = timeline.names().number(name),
           .block_threads = 256,
           .kind = Kind::kernel},
          seconds);
  }

  void graph(const char* name, double seconds, double call_seconds) {
    call("cudaGraphLaunch", call_seconds);
    queue({.amount = 4096,
           .name = timeline.names().number(name),
           .block_threads = 256,
           .kind = Kind::kernel},
          seconds);
  }

  void pinned_upload(std::uint64_t bytes, double seconds, double call_seconds = 3e-6) {
    call("cudaMemcpyAsync", call_seconds);
    queue({.amount = bytes,
           .kind = Kind::copy,
           .direction = timeline::Direction::up,
           .memory = timeline::Memory::pinned},
          seconds);
  }

  /// On a stream of its own if `beside`, and else after the GPU's earlier work.
  void pageable_upload(std::uint64_t bytes, double seconds, bool beside = false) {
    const auto start = host_;
    const auto begins = beside ? host_ : std::max(host_, gpu_);
    host_ = begins + std::llround(seconds * 1e9);
    add_call("cudaMemcpy", start);
    events.push_back({.start = begins,
                      .end = host_,
                      .amount = bytes,
                      .correlation = correlation_,
                      .kind = Kind::copy,
                      .direction = timeline::Direction::up,
                      .memory = timeline::Memory::pageable});
  }

  /// A call that returns `seconds` after the GPU has finished.
  void wait(const char* name = "cudaDeviceSynchronize", double seconds = 4e-6) {
    call(name, static_cast<double>(std::max(host_, gpu_) - host_) / 1e9 + seconds);
  }

  timeline::KernelFacts& facts(const char* kernel) {
    return timeline.uses().facts(timeline.names().number(kernel));
  }

  /// On a healthy machine, with a tracer that costs `tracer_seconds` an operation.
  record::Record finish(double tracer_seconds = 0) {
    record::Record record = healthy_record();
    std::ranges::shuffle(events, std::minstd_rand(1));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (const timeline::Event& event : events) timeline.add(event);
    timeline.uses().set_multiprocessors(0, 100);
    timeline.finish(
        0, std::max(host_, gpu_), [](std::uint32_t) { return "main.cu:7 (main)"; }, record);
    const auto costs = [](double each) {
      return record::OperationCosts{0.2, {each}, {each}, {each}};
    };
    record.program->plain_costs = costs(3e-6);
    record.program->traced_costs = costs(3e-6 + tracer_seconds);
    return record;
  }

  timeline::Timeline timeline{1U << 20U};
  std::vector<timeline::Event> events;

 private:
  void add_call(const char* name, timeline::Nanoseconds start) {
    events.push_back({.start = start,
                      .end = host_,
                      .correlation = ++correlation_,
                      .name = timeline.names().number(name),
                      .site = 1,
                      .kind = timeline::classify_call(name).value()});
  }

  void queue(timeline::Event work, double seconds) {
    work.start = std::max(host_, gpu_);
    work.end = gpu_ = work.start + std::llround(seconds * 1e9);
    work.correlation = correlation_;
    events.push_back(work);
  }

  timeline::Nanoseconds host_ = 0, gpu_ = 0;
  std::uint32_t correlation_ = 0;
};

}  // namespace gpuwhy::test
