// libgpuwhy's C++ interface: the C one, with exceptions.
#pragma once

#include <cstddef>
#include <stdexcept>

#include "gpuwhy/gpuwhy.h"

namespace gpuwhy {

class error : public std::runtime_error {
 public:
  explicit error(int status) : std::runtime_error(gpuwhy_status_text(status)), status_(status) {}

  /// The driver's CUresult.
  int status() const noexcept { return status_; }  // NOLINT(modernize-use-nodiscard): C++11

 private:
  int status_;
};

/// See gpuwhy_copy. Throws gpuwhy::error.
inline void copy(void* destination, const void* source, std::size_t bytes,
                 CUstream_st* stream = nullptr) {
  const int status = gpuwhy_copy(destination, source, bytes, stream);
  if (status != 0) throw error(status);
}

}  // namespace gpuwhy
