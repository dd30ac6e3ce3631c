// Runs its kernel on four blocks. Fixed: on enough to fill the GPU.

#include "example.cuh"

int main(int argc, char** argv) {
  const int blocks = is_fixed(argc, argv) ? full_grid : 4;
  float* values = device_floats(full_count);

  const Timed timed;
  for (int step = 0; step < 50; ++step) relax<<<blocks, block_threads>>>(values, full_count, 5000);
}
