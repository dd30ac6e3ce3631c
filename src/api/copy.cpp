#include "gpuwhy/gpuwhy.h"
#include "remedy/staged_copier.hpp"

namespace gpuwhy {
namespace {

struct Engine {
  cuda::Driver driver;
  remedy::StagedCopier copier{driver};
};

/// Null without a driver. Never destroyed: programs copy from their own exit handlers.
Engine* engine() noexcept {
  static Engine* const instance = []() -> Engine* {
    try {
      return new Engine;
    } catch (const std::exception&) {
      return nullptr;
    }
  }();
  return instance;
}

/// The runtime gives a thread its context at the first runtime call, which may be yet to come.
/// Such a thread borrows the context that owns the memory.
class BorrowedContext {
 public:
  BorrowedContext(const cuda::Driver& driver, const remedy::CopyRequest& request)
      : driver_(driver) {
    CUcontext context{};
    if (driver.context_current(&context) != CUDA_SUCCESS || context != nullptr) return;
    for (const void* address : {static_cast<const void*>(request.destination), request.source}) {
      CUpointer_attribute name = CU_POINTER_ATTRIBUTE_CONTEXT;
      void* value = static_cast<void*>(&context);
      driver.pointer_attributes(1, &name, &value, cuda::as_device_pointer(address));
      if (context == nullptr) continue;
      borrowed_ = driver.context_set(context) == CUDA_SUCCESS;
      return;
    }
  }
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext() {
    if (borrowed_) driver_.context_set(nullptr);
  }

 private:
  const cuda::Driver& driver_;
  bool borrowed_ = false;
};

}  // namespace
}  // namespace gpuwhy

int gpuwhy_copy(void* destination, const void* source, size_t bytes, CUstream stream) {
  using namespace gpuwhy;
  Engine* const shared = engine();
  if (shared == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  const remedy::CopyRequest request{destination, source, bytes, stream, false};
  const BorrowedContext context(shared->driver, request);
  const auto forward = [&] {
    return shared->driver.copy(cuda::as_device_pointer(destination),
                               cuda::as_device_pointer(source), bytes, stream);
  };
  return shared->copier.copy(request, std::cref(forward)).result;
}

const char* gpuwhy_status_text(int status) {
  const gpuwhy::Engine* const shared = gpuwhy::engine();
  if (shared == nullptr) return "NVIDIA's driver library, libcuda.so.1, cannot be loaded";
  const char* text = nullptr;
  const bool known =
      status >= 0 && status <= CUDA_ERROR_UNKNOWN &&
      shared->driver.error_text(static_cast<CUresult>(status), &text) == CUDA_SUCCESS;
  return known ? text : "unknown CUDA error";
}
