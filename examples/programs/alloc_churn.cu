// Allocates and frees its scratch buffer in every step. Fixed: keeps it.

#include "example.cuh"

int main(int argc, char** argv) {
  const bool fixed = is_fixed(argc, argv);
  constexpr size_t bytes = 64 << 20;
  float* scratch = device_floats(bytes / sizeof(float));

  const Timed timed;
  for (int step = 0; step < 1000; ++step) {
    if (!fixed) {
      check(cudaFree(scratch));
      check(cudaMalloc(&scratch, bytes));
    }
    relax<<<full_grid, block_threads>>>(scratch, full_count, 3000);
  }
}
