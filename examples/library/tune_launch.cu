// Finds the fastest grid for a kernel that changes its input. A second run finds it remembered.
#include <gpuwhy/gpuwhy.hpp>
#include <iostream>

__global__ void add_one(int* values, size_t count) {
  for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < count;
       i += size_t{gridDim.x} * blockDim.x)
    ++values[i];
}

int main() try {
  constexpr size_t count = size_t{64} << 20;
  constexpr unsigned threads = 256;
  int* values = nullptr;
  if (cudaMalloc(&values, count * sizeof(int)) != cudaSuccess) return 2;
  const auto reset = [&] { cudaMemsetAsync(values, 0, count * sizeof(int)); };
  const auto launch = [&](unsigned blocks) {
    add_one<<<blocks, threads>>>(values, count);
    // A launch that failed would look like the fastest.
    if (const cudaError_t error = cudaGetLastError())
      throw std::runtime_error(cudaGetErrorString(error));
  };
  reset();

  const unsigned blocks =
      gpuwhy::tune_launch("example add_one", count, threads, nullptr, launch, reset);
  launch(blocks);
  int last = 0;
  cudaMemcpy(&last, values + count - 1, sizeof last, cudaMemcpyDeviceToHost);
  std::cout << blocks << " blocks\n";
  return last == 1 ? 0 : 1;
} catch (const std::runtime_error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
