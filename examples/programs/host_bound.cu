// Makes each batch on the host while the GPU waits. Fixed: makes it on the GPU.
#include <cmath>

#include "example.cuh"

__global__ void make_batch(float* values, int step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = sinf(static_cast<float>(i + step));
}

int main(int argc, char** argv) {
  float* host = pinned_floats(full_count);
  float* device = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 80; ++step) {
    if (is_fixed(argc, argv)) {
      make_batch<<<full_grid, block_threads>>>(device, step);
    } else {
      for (int i = 0; i < full_count; ++i) host[i] = std::sin(static_cast<float>(i + step));
      check(cudaMemcpy(device, host, full_count * sizeof(float), cudaMemcpyHostToDevice));
    }
    relax<<<full_grid, block_threads>>>(device, full_count, 20000);
  }
}
