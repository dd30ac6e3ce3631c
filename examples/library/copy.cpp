// Moves an ordinary vector to the GPU and back at nearly the pinned rate.
#include <cuda_runtime_api.h>

#include <gpuwhy/gpuwhy.hpp>
#include <iostream>
#include <numeric>
#include <vector>

int main() try {
  std::vector<int> sent(std::size_t{64} << 20U);
  std::vector<int> back(sent.size());
  std::iota(sent.begin(), sent.end(), 0);
  const std::size_t bytes = sent.size() * sizeof(int);
  void* device = nullptr;
  cudaStream_t stream = nullptr;
  if (cudaMalloc(&device, bytes) != cudaSuccess || cudaStreamCreate(&stream) != cudaSuccess)
    return 2;

  gpuwhy::copy(device, sent.data(), bytes, stream);
  gpuwhy::copy(back.data(), device, bytes, stream);
  std::cout << (back == sent ? "the same bytes came back\n" : "other bytes came back\n");
  return back == sent ? 0 : 1;
} catch (const gpuwhy::error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
