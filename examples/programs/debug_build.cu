// Built with -G. Fixed: debug_build_fixed is the same source, built with -lineinfo.

#include "example.cuh"

int main() {
  float* values = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 100; ++step)
    relax<<<full_grid, block_threads>>>(values, full_count, 10000);
}
