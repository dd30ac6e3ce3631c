// Runs with a debugging variable that someone left set. Fixed: without it.

#include "example.cuh"

int main(int argc, char** argv) {
  if (!is_fixed(argc, argv)) setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  float* values = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 20000; ++step)
    relax<<<full_grid, block_threads>>>(values, full_count, 500);
}
