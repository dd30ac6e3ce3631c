// Nothing to find: pinned batches go up on one stream while kernels run on the other.

#include "example.cuh"

int main(int argc, char** argv) {
  const int steps = argc > 2 ? std::atoi(argv[2]) : 200;
  const float* host = pinned_floats(full_count);
  float* batches[2] = {device_floats(full_count), device_floats(full_count)};
  cudaStream_t streams[2] = {};
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  const Timed timed;
  for (int step = 0; step < steps; ++step) {
    float* batch = batches[step % 2];
    check(cudaMemcpyAsync(batch, host, full_count * sizeof(float), cudaMemcpyHostToDevice,
                          streams[step % 2]));
    for (int layer = 0; layer < 10; ++layer)
      relax<<<full_grid, block_threads, 0, streams[step % 2]>>>(batch, full_count, 10000);
  }
}
