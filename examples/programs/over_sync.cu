// Waits for the GPU after every kernel. Fixed: only at the end.

#include "example.cuh"

int main(int argc, char** argv) {
  const bool fixed = is_fixed(argc, argv);
  float* values = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 25000; ++step) {
    relax<<<full_grid, block_threads>>>(values, full_count, 500);
    if (!fixed) check(cudaDeviceSynchronize());
  }
}
