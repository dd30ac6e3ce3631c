#pragma once

#include "remedy/crew.hpp"
#include "remedy/dma_queue.hpp"

namespace gpuwhy::remedy {

/// Overlaps the host and device halves of a copy. Whether it returns or throws, nothing still
/// reads or writes the job's memory.
void run_pipeline(const Job& job, CUdeviceptr device, unsigned helpers, Crew& crew, DmaQueue& dma);

}  // namespace gpuwhy::remedy
