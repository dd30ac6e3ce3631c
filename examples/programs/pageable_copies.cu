// Uploads each batch from ordinary memory. Fixed: from a pinned buffer.
#include <vector>

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int count = 16 << 20;
  const std::vector<float> ordinary(count, 1.0F);
  float* device = device_floats(count);

  const Timed timed;
  const float* batch = is_fixed(argc, argv) ? pinned_floats(count) : ordinary.data();
  for (int step = 0; step < 80; ++step) {
    check(cudaMemcpyAsync(device, batch, count * sizeof(float), cudaMemcpyHostToDevice));
    relax<<<full_grid, block_threads>>>(device, count, 1000);
  }
}
