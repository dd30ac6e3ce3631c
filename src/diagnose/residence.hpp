#pragma once

#include <cstdint>

#include "record/gpu.hpp"

namespace gpuwhy::diagnose {

enum class Residence : std::uint8_t { unknown, device, host };

/// Where a kernel's data must lie for it to run at `rate`. No CUDA call tells, so this places the
/// rate between the same kernel's over device memory and over mapped host memory.
Residence infer_residence(const record::Rate& rate, const record::Managed& references);

}  // namespace gpuwhy::diagnose
