#include <utility>

#include "standin/state.hpp"

// CUDA 12.8 maps the plain name to a newer version; gpuwhy asks for the first.
#undef cuEventElapsedTime

using namespace standin;

namespace {

template <class Body>
CUresult call_on_event(const char* function, CUevent event, Body body) {
  return call(function, [&](Lock& lock) {
    if (!state().events.contains(event)) return CUDA_ERROR_INVALID_HANDLE;
    return is_unsafe_now() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                           : body(lock, OperationRef(event->recorded));
  });
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call_in_context(__func__, [&](Lock&, CUctx_st& context) {
    auto stream =
        std::make_unique<CUstream_st>(CUstream_st{&context, (flags & CU_STREAM_NON_BLOCKING) == 0});
    *handle = stream.get();
    state().streams[*handle] = std::move(stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return call(__func__, [&](Lock&) {
    return state().streams.erase(stream) > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
  });
}

/// As on a GPU, this does not wait for legacy-stream work that nothing in the stream follows.
CUresult cuStreamSynchronize(CUstream handle) {
  return call_on_stream(__func__, handle, [&](Lock& lock, CUstream stream) {
    state().scheduler.wait(lock, OperationRef(stream->last));
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  return call_on_stream(__func__, handle, [&](Lock&, CUstream stream) {
    state().enqueue(
        stream, 0, [=] { function(argument); }, true);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode /*mode*/) {
  return call_on_stream(__func__, handle, [&](Lock&, CUstream stream) {
    stream->capturing = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call_on_stream(__func__, handle, [&](Lock&, CUstream stream) {
    stream->capturing = false;
    *graph = nullptr;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call_on_stream(__func__, handle, [&](Lock&, CUstream stream) {
    *status = stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    const bool blocked =
        stream == &stream->context->legacy && state().blocks_legacy_stream(stream->context);
    return blocked ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode());
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return call_in_context(__func__, [&](Lock&, CUctx_st& context) {
    auto event = std::make_unique<CUevent_st>(CUevent_st{&context});
    *handle = event.get();
    state().events[*handle] = std::move(event);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return call(__func__, [&](Lock&) {
    return state().events.erase(event) > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  return call_on_stream(__func__, handle, [&](Lock&, CUstream stream) {
    if (!state().events.contains(event) || event->context != stream->context)
      return CUDA_ERROR_INVALID_HANDLE;
    event->recorded = state().enqueue(stream, 0, nullptr);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent event) {
  return call_on_event(__func__, event, [](Lock&, const OperationRef& recorded) {
    return state().scheduler.is_done(recorded) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call_on_event(__func__, event, [](Lock& lock, const OperationRef& recorded) {
    state().scheduler.wait(lock, recorded);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call_on_event(__func__, end, [&](Lock&, const OperationRef& recorded) {
    if (!recorded || !start->recorded) return CUDA_ERROR_INVALID_HANDLE;
    if (!recorded->done) return CUDA_ERROR_NOT_READY;
    *milliseconds =
        static_cast<float>(1e3 * (recorded->end_seconds - start->recorded->end_seconds));
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
