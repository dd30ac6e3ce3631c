#include "timeline/sweep.hpp"

#include <algorithm>

namespace gpuwhy::timeline {
namespace {

// An idle GPU starts a kernel some 5 µs after its launch; the rest allows for skewed clocks.
constexpr Nanoseconds just_in_time = 50'000;
// Ordinary calls take microseconds, and ordinary allocations up to a few milliseconds.
constexpr double slow_call_seconds = 1e-3;
constexpr double slow_allocation_seconds = 20e-3;

double seconds(Nanoseconds duration) { return static_cast<double>(duration) / 1e9; }

bool is_small(const Event& copy) { return copy.amount <= record::largest_small_copy; }

Layer copy_layer(const Event& copy) {
  if (!is_small(copy)) return Layer::large_copy;
  return copy.direction == Direction::down ? Layer::small_download : Layer::small_copy;
}

Layer copy_call_layer(const Event& copy) {
  if (!is_small(copy)) return Layer::large_copy_call;
  return copy.direction == Direction::down ? Layer::small_download_call : Layer::small_copy_call;
}

Layer inner_layer(Kind kind) {
  if (kind == Kind::tracer) return Layer::tracer;
  if (kind == Kind::jit) return Layer::jit;
  return kind == Kind::module_load ? Layer::module_load : Layer::startup;
}

}  // namespace

void Sweep::charge_until(Nanoseconds time) {
  if (time <= now_) return;
  const auto& counts = active_.values;
  const auto* busy =
      std::find_if(counts.begin(), counts.end() - 1, [](unsigned n) { return n > 0; });
  const auto layer = static_cast<Layer>(busy - counts.begin());
  share_[layer] += seconds(time - now_) / std::max(*busy, 1U);
  gaps_.spend(layer, seconds(time - now_));
  now_ = time;
}

void Sweep::advance_to(Nanoseconds time) {
  for (; !running_.empty() && running_.top().event.end <= time; running_.pop()) {
    charge_until(running_.top().event.end);
    leave(running_.top());
  }
  charge_until(time);
}

Sweep::GpuState& Sweep::update_gpu(std::uint8_t gpu) {
  GpuState& state = gpus_.at(gpu);
  if (state.kernels == 1) state.alone_seconds += seconds(now_ - state.changed);
  state.changed = now_;
  return state;
}

void Sweep::leave(const Running& running) {
  --active_[running.layer];
  const double exposed = share_[running.layer] - running.share_at_start;
  if (running.tally != nullptr) running.tally->use.exposed_seconds += exposed;
  if (running.copies != nullptr) running.copies->use.exposed_seconds += exposed;
  if (running.kernel != nullptr) {
    GpuState& gpu = update_gpu(running.event.gpu);
    running.kernel->alone_seconds += gpu.alone_seconds - running.alone_at_start;
    --gpu.kernels;
  }
  if (running.event.is_call() && active_[Layer::kernel] == 0)
    gaps_.note(running.event, running.layer, running.blocks);
}

void Sweep::begin_kernel(Running& running, const Event* call) {
  const Event& kernel = running.event;
  const bool from_graph = call != nullptr && call->kind == Kind::graph_launch;
  if (kernel.kind == Kind::kernel) ++kernels_;
  if (kernel.kind == Kind::kernel && !from_graph) ++launched_kernels_;
  if (run_by_.size() <= kernel.name) run_by_.resize(kernel.name + 1);
  if (active_[Layer::kernel] == 0) {
    gaps_.end_with(
        {.name = kernel.name,
         .site = kernel.site,
         .first_of_its_name = run_by_[kernel.name] <= kernel.process,
         .just_in_time = call != nullptr && !from_graph && kernel.start - call->end < just_in_time,
         .from_graph = from_graph});
  }
  run_by_[kernel.name] = std::max(run_by_[kernel.name], kernel.process + 1U);

  GpuState& gpu = update_gpu(kernel.gpu);
  if (gpu.kernels > 0 && gpu.process != kernel.process)
    overlap_seconds_ += seconds(std::max(std::min(gpu.busy_until, kernel.end), now_) - now_);
  if (gpu.kernels++ == 0 || kernel.end > gpu.busy_until) {
    gpu.busy_until = kernel.end;
    gpu.process = kernel.process;
  }
  running.layer = Layer::kernel;
  running.kernel = &uses_.count_kernel(kernel);
  running.tally = &running.kernel->tally;
  running.alone_at_start = gpu.alone_seconds;
}

Layer Sweep::allocation_layer(const Event& call) {
  // Frees at the end are no churn: each counts only against a reallocation before it.
  const bool frees = call.kind == Kind::free;
  std::uint64_t& owed = frees ? unmatched_reallocations_ : unmatched_frees_;
  const bool churns = owed > 0;
  if (churns) --owed;
  if (frees) ++unmatched_frees_;
  if (!frees && churns) ++unmatched_reallocations_;
  // Pinning is slow by nature.
  if (call.kind != Kind::allocate_pinned && call.seconds() >= slow_allocation_seconds)
    return churns ? Layer::slow_reallocation : Layer::slow_allocation;
  return churns ? Layer::reallocation : Layer::allocation;
}

void Sweep::begin_call(Running& running, const Event* work) {
  const Event& call = running.event;
  running.tally = &uses_.count_call(call);
  if (call.kind == Kind::launch && captures_ == 0) ++launches_;
  if (call.kind == Kind::capture_begin) ++captures_;
  if (call.kind == Kind::capture_end && captures_ > 0) --captures_;

  if (call.kind == Kind::copy_call && work != nullptr && work->kind == Kind::copy) {
    running.layer = copy_call_layer(*work);
    running.copies = &uses_.copies_like(*work);
    // Only a call that outlasts its copy has waited for the work ahead of it.
    running.blocks =
        is_small(*work) && work->direction == Direction::down && call.end > work->start;
  } else if (call.kind == Kind::allocate || call.kind == Kind::allocate_pinned ||
             call.kind == Kind::free) {
    running.layer = allocation_layer(call);
  } else if (call.kind == Kind::wait) {
    running.layer = Layer::wait;
    running.blocks = true;
  } else if (call.seconds() >= slow_call_seconds) {
    running.layer = Layer::slow_call;
  } else {
    const bool launches = call.kind == Kind::launch || call.kind == Kind::graph_launch;
    running.layer = launches ? Layer::launch : Layer::other_call;
  }
}

void Sweep::enter(const Event& event, const Event* partner) {
  if (!first_) first_ = now_ = event.start;
  if (event.is_gpu_work() && event.end < now_) ++late_events_;
  advance_to(event.start);
  if (event.kind == Kind::page_faults) {
    fault_groups_ += event.amount;
    fault_seconds_ +=
        seconds(std::max(event.end, faults_until_) - std::max(event.start, faults_until_));
    faults_until_ = std::max(faults_until_, event.end);
    return;
  }

  Running running{.event = event};
  if (event.is_gpu_work() && partner != nullptr) running.event.site = partner->site;
  if (event.is_call()) {
    begin_call(running, partner);
  } else if (event.kind == Kind::copy) {
    running.layer = copy_layer(event);
    running.copies = &uses_.count_copy(running.event);
    if (is_small(event) && active_[Layer::kernel] == 0)
      gaps_.note_small_copy(event.direction == Direction::down);
  } else if (event.is_gpu_work()) {
    begin_kernel(running, partner);
  } else {
    running.layer = inner_layer(event.kind);
    if (event.name != 0) running.tally = &uses_.count_call(event);
  }
  running.share_at_start = share_[running.layer];
  ++active_[running.layer];
  running_.push(running);
}

record::Program Sweep::finish(Nanoseconds start, Nanoseconds end, const Wording& names,
                              const Wording& sites) {
  if (!first_) first_ = now_ = start;
  while (!running_.empty()) advance_to(running_.top().event.end);
  record::Program program;
  gaps_.finish(program, names, sites);
  program.budget.host += seconds(*first_ - std::min(start, *first_) + std::max(end, now_) - now_);
  uses_.finish(program, names, sites);
  program.kernel_count = kernels_;
  program.launches_without_record = launches_ - std::min(launches_, launched_kernels_);
  program.overlap_between_processes_seconds = overlap_seconds_;
  if (fault_seconds_ > 0)
    program.migrations = {.fault_groups = fault_groups_, .fault_seconds = fault_seconds_};
  return program;
}

}  // namespace gpuwhy::timeline
