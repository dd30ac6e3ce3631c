// What the example programs share. Each is slow for one reason, and is cured by the argument
// "fixed".
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int block_threads = 256;
/// Enough blocks to fill any GPU.
constexpr int full_grid = 2048;
constexpr int full_count = full_grid * block_threads;

/// Arithmetic whose length `rounds` sets.
__global__ void relax(float* values, int count, int rounds) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    float value = values[i];
    for (int round = 0; round < rounds; ++round) value = 0.5F * value + 1.0F;
    values[i] = value;
  }
}

inline void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
  std::exit(1);
}

inline bool is_fixed(int argc, char** argv) {
  return argc > 1 && std::strcmp(argv[1], "fixed") == 0;
}

inline float* device_floats(size_t count) {
  float* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(float)));
  check(cudaMemset(values, 0, count * sizeof(float)));
  return values;
}

inline float* pinned_floats(size_t count) {
  float* values = nullptr;
  check(cudaMallocHost(&values, count * sizeof(float)));
  std::memset(values, 0, count * sizeof(float));
  return values;
}

/// Prints the seconds from its making until the GPU has finished.
class Timed {
 public:
  ~Timed() {
    check(cudaDeviceSynchronize());
    check(cudaGetLastError());
    std::printf("%.6f\n",
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count());
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};
