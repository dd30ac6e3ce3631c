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

  /// Host work that a sampler sees every millisecond. `where` may be any text.
  void sampled(double seconds, record::Doing doing, const char* where = "train.py:45") {
    const auto end = host_ + std::llround(seconds * 1e9);
    const std::uint32_t site = site_number({.where = where});
    for (auto time = host_ + sample_interval / 2; time < end; time += sample_interval)
      add({.start = time,
           .end = time,
           .amount = sample_interval,
           .site = site,
           .lane = 1,
           .kind = Kind::sample,
           .doing = doing});
    host_ = end;
  }

  /// The site of the calls that follow.
  void at(const record::Site& site) { site_ = site_number(site); }

  template <class Body>
  void range(const char* name, Body body) {
    const auto start = host_;
    body();
    add({.start = start, .end = host_, .name = timeline.names().number(name), .kind = Kind::range});
  }

  /// What follows is the run of another process, on a GPU of its own, from time 0.
  void next_rank() {
    end_ = std::max({end_, host_, gpu_});
    host_ = gpu_ = 0;
    timeline.catalog().ranks[rank_] = rank_;
    ++rank_;
    timeline.catalog().ranks[rank_] = rank_;
  }

  /// Reads a number from the GPU, as .item() does.
  void read_value() {
    const auto start = host_;
    gpu_ = std::max(host_, gpu_) + 2000;
    host_ = gpu_ + 6000;
    add_call("cudaMemcpy", start);
    add({.start = gpu_ - 2000,
         .end = gpu_,
         .amount = 4,
         .correlation = correlation_,
         .kind = Kind::copy,
         .direction = timeline::Direction::down,
         .memory = timeline::Memory::pageable});
  }

  [[nodiscard]] timeline::Nanoseconds now() const { return host_; }

  void add(timeline::Event event) {
    event.process = event.gpu = rank_;
    events.push_back(event);
  }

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
    add({.start = begins,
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
    return timeline.catalog().facts[timeline.names().number(kernel)];
  }

  /// On a healthy machine, with a tracer that costs `tracer_seconds` an operation.
  record::Record finish(double tracer_seconds = 0) {
    record::Record record = healthy_record();
    std::ranges::shuffle(events, std::minstd_rand(1));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (const timeline::Event& event : events) timeline.add(event);
    timeline.catalog().multiprocessors[0] = 100;
    timeline.catalog().site = [&](std::uint32_t site) {
      return site != 0 ? std::optional(sites_.at(site - 1)) : std::nullopt;
    };
    timeline.report(0, std::max({end_, host_, gpu_}), record);
    record.gpus[0].compute_capability = "9.0";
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
  static constexpr timeline::Nanoseconds sample_interval = 1'000'000;

  std::uint32_t site_number(const record::Site& site) {
    const auto known = std::ranges::find(sites_, site.where, &record::Site::where);
    if (known != sites_.end()) return static_cast<std::uint32_t>(known - sites_.begin() + 1);
    sites_.push_back(site);
    return static_cast<std::uint32_t>(sites_.size());
  }

  void add_call(const char* name, timeline::Nanoseconds start) {
    add({.start = start,
         .end = host_,
         .correlation = ++correlation_,
         .name = timeline.names().number(name),
         .site = site_,
         .kind = timeline::classify_call(name).value()});
  }

  void queue(timeline::Event work, double seconds) {
    work.start = std::max(host_, gpu_);
    work.end = gpu_ = work.start + std::llround(seconds * 1e9);
    work.correlation = correlation_;
    add(work);
  }

  timeline::Nanoseconds host_ = 0, gpu_ = 0, end_ = 0;
  std::uint32_t correlation_ = 0, site_ = 1;
  std::uint8_t rank_ = 0;
  std::vector<record::Site> sites_{{"main.cu:7", "main"}};
};

template <class Step>
record::Record looping(int steps, Step step, double tracer_seconds = 0) {
  ScriptedRun run;
  for (int i = 0; i < steps; ++i) step(run);
  return run.finish(tracer_seconds);
}

inline diagnose::Finding first(const record::Record& record) {
  return diagnose::diagnose(record).at(0);
}

/// A finding's fix, with its code and commands.
inline std::string advice(const diagnose::Finding& finding) {
  std::string text = finding.fix;
  for (const auto* lines : {&finding.code, &finding.commands}) {
    for (const std::string& line : *lines) text += "\n" + line;
  }
  return text;
}

/// Kernels' names as their libraries have them.
namespace kernels {
inline constexpr const char* torch_add =
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)";
inline constexpr const char* torch_adam =
    "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor>(int)";
inline constexpr const char* torch_norm =
    "void at::native::vectorized_layer_norm_kernel<float, float>(int)";
inline constexpr const char* fast_product = "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT";
inline constexpr const char* plain_product = "ampere_sgemm_128x64_nn";
inline constexpr const char* all_reduce =
    "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)";
}  // namespace kernels

}  // namespace gpuwhy::test
