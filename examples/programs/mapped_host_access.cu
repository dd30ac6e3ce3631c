// Works on pinned host memory in place, many times over. Fixed: copies it to the GPU once.

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int count = 16 << 20;
  float* host = pinned_floats(count);
  float* device = device_floats(count);
  const bool fixed = is_fixed(argc, argv);

  const Timed timed;
  if (fixed) check(cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice));
  for (int step = 0; step < 200; ++step)
    relax<<<full_grid, block_threads>>>(fixed ? device : host, count, 10);
}
