// Hides CUDA's start behind the program's own. With the argument "plain", it does not.
#include <cuda_runtime_api.h>

#include <chrono>
#include <gpuwhy/gpuwhy.hpp>
#include <iostream>

int main(int argc, char** /*argv*/) try {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  if (argc == 1) gpuwhy::warm_up();

  constexpr std::chrono::milliseconds own_start_up{300};
  for (const auto end = Clock::now() + own_start_up; Clock::now() < end;) {
  }

  void* device = nullptr;
  if (cudaMalloc(&device, 1) != cudaSuccess) return 2;
  std::cout
      << std::chrono::duration<double, std::milli>(Clock::now() - start - own_start_up).count()
      << " ms spent waiting for CUDA\n";
} catch (const gpuwhy::error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
