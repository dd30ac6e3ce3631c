#pragma once

#include <new>

#include "cuda/driver.hpp"
#include "gpuwhy/gpuwhy.h"

// What every function of the C interface shares.

namespace gpuwhy::api {

/// Throws platform::LibraryError. Never destroyed: programs call from their own exit handlers.
const cuda::Driver& driver();

/// Carries a status that is not the driver's.
struct Refusal {
  int status;
};

inline void require(bool condition, int status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{status};
}

/// Runs `body`, and turns whatever it throws into a status.
template <class Body>
int status_of(Body body) noexcept {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const cuda::Error& error) {
    return error.result();
  } catch (const platform::LibraryError&) {
    return CUDA_ERROR_NOT_INITIALIZED;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (...) {
    return GPUWHY_ERROR_SYSTEM;
  }
}

}  // namespace gpuwhy::api
