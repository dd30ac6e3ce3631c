// Launches short kernels one by one. Fixed: replays them as a graph.

#include "example.cuh"

constexpr int count = 128 * block_threads;
constexpr int kernels_per_step = 500;

void step(float* values, cudaStream_t stream) {
  for (int i = 0; i < kernels_per_step; ++i)
    relax<<<count / block_threads, block_threads, 0, stream>>>(values, count, 1);
}

int main(int argc, char** argv) {
  const int steps = argc > 2 ? std::atoi(argv[2]) : 300;
  float* values = device_floats(count);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));

  const Timed timed;
  if (!is_fixed(argc, argv)) {
    for (int i = 0; i < steps; ++i) step(values, stream);
    return 0;
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step(values, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph));
  for (int i = 0; i < steps; ++i) check(cudaGraphLaunch(replay, stream));
}
