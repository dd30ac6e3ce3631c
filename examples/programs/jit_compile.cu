// Built as PTX only. Fixed: jit_compile_fixed is the same source, with machine code.

#include "example.cuh"

/// Long, as generated and templated kernels are.
__global__ void unrolled(float* values) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = values[i];
#pragma unroll
  for (int term = 1; term <= 150; ++term) value += sinf(value * term);
  values[i] = value;
}

int main() {
  float* values = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 100; ++step) unrolled<<<full_grid, block_threads>>>(values);
}
