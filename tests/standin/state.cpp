#include "standin/state.hpp"

#include <algorithm>

namespace standin {
namespace {

std::vector<CUstream> streams_of(State& all, CUcontext context) {
  std::vector<CUstream> found{&context->legacy};
  for (auto& [thread, stream] : context->per_thread) found.push_back(&stream);
  for (auto& [handle, stream] : all.streams) {
    if (stream->context == context) found.push_back(handle);
  }
  return found;
}

}  // namespace

State& state() {
  static auto* const instance = new State;  // Its thread outlives main.
  return *instance;
}

CUcontext& current_context() {
  thread_local CUcontext context = nullptr;
  return context;
}

CUstreamCaptureMode& capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

Allocation* State::find(CUdeviceptr address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  auto& [start, allocation] = *--after;
  return address - start < allocation.bytes ? &allocation : nullptr;
}

CUstream State::resolve(CUstream handle, CUcontext context) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return &context->legacy;
  if (handle != CU_STREAM_PER_THREAD) return streams.contains(handle) ? handle : nullptr;
  CUstream_st& own = context->per_thread[reinterpret_cast<std::uintptr_t>(&current_context())];
  own.context = context;
  return &own;
}

OperationRef State::enqueue(CUstream stream, double seconds, std::function<void()> effect,
                            bool may_block) {
  auto operation =
      std::make_shared<Operation>(Operation{{stream->last}, std::move(effect), may_block});
  CUstream legacy = &stream->context->legacy;
  if (stream == legacy) {
    for (CUstream other : streams_of(*this, stream->context)) {
      if (other->blocking) operation->after.push_back(other->last);
    }
  } else if (stream->blocking) {
    operation->after.push_back(legacy->last);
  }
  const int gpu = stream->context->gpu;
  scheduler.submit(operation, seconds / (1 - sliced_share(gpu)));
  if (seconds > 0) {
    usage[gpu].busy_until = std::max(usage[gpu].busy_until, operation->end_seconds);
    usage[gpu].busy_seconds += seconds;
  }
  return stream->last = operation;
}

void State::drain(Lock& lock, CUcontext context) {
  std::vector<OperationRef> pending;
  for (CUstream stream : streams_of(*this, context)) pending.push_back(stream->last);
  for (const OperationRef& operation : pending) scheduler.wait(lock, operation);
}

bool State::blocks_legacy_stream(CUcontext context) const {
  return std::ranges::any_of(streams, [&](const auto& entry) {
    return entry.second->context == context && entry.second->blocking && entry.second->capturing;
  });
}

double sliced_share(int gpu) {
  const GpuScript& plan = gpu_script(gpu);
  return state().usage[gpu].busy_seconds >= plan.sliced_after_seconds ? plan.sliced_share : 0;
}

bool is_unsafe_now() {
  return capture_mode() != CU_STREAM_CAPTURE_MODE_RELAXED &&
         std::ranges::any_of(state().streams,
                             [](const auto& entry) { return entry.second->capturing; });
}

}  // namespace standin
