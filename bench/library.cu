// Measures tune_launch beside an exhaustive sweep and the two usual rules of thumb, and times
// preflight and a remembered answer.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <gpuwhy/gpuwhy.hpp>
#include <set>

namespace {

constexpr unsigned threads = 256;

#define FOR_EACH(i)                                                         \
  for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < count; \
       i += size_t{gridDim.x} * blockDim.x)

__global__ void copy(float* out, const float* in, size_t count) { FOR_EACH(i) out[i] = in[i]; }

__global__ void arithmetic(float* out, const float* in, size_t count) {
  FOR_EACH(i) {
    float value = in[i];
    for (int round = 0; round < 30; ++round) value = sinf(value) + 1;
    out[i] = value;
  }
}

__global__ void sum(float* out, const float* in, size_t count) {
  float total = 0;
  FOR_EACH(i) total += in[i];
  for (int offset = 16; offset > 0; offset /= 2) total += __shfl_down_sync(~0U, total, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(out, total);
}

// Its shared memory limits how many blocks a multiprocessor holds.
__global__ void histogram(float* out, const float* in, size_t count) {
  constexpr unsigned size = 10000;
  __shared__ unsigned bins[size];
  for (unsigned bin = threadIdx.x; bin < size; bin += blockDim.x) bins[bin] = 0;
  __syncthreads();
  FOR_EACH(i) atomicAdd(&bins[(static_cast<unsigned>(in[i]) + i * 2654435761U) % size], 1);
  __syncthreads();
  for (unsigned bin = threadIdx.x; bin < size; bin += blockDim.x) atomicAdd(out + bin, bins[bin]);
}

__global__ void random_gather(float* out, const float* in, size_t count) {
  FOR_EACH(i) {
    const size_t mixed = i * 0x9e3779b97f4a7c15;
    out[i] = in[(mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 % count];
  }
}

// A few isolated grids bring this stride into step with the cache. No search of 40 finds them.
__global__ void strided_gather(float* out, const float* in, size_t count) {
  FOR_EACH(i) out[i] = in[i * 2654435761U % count];
}

// Some elements take far longer than others.
__global__ void mandelbrot(float* out, const float* /*in*/, size_t count) {
  FOR_EACH(i) {
    const float real = 3.0F * (i % 2048) / 2048 - 2, imaginary = 2.0F * i / count - 1;
    float x = 0, y = 0;
    int steps = 0;
    for (; steps < 500 && x * x + y * y < 4; ++steps) {
      const float next = x * x - y * y + real;
      y = 2 * x * y + imaginary;
      x = next;
    }
    out[i] = steps;
  }
}

using Kernel = void (*)(float*, const float*, size_t);
using Launch = std::function<void(unsigned blocks, unsigned block)>;

double median_ms(const Launch& launch, unsigned blocks, int repeats, unsigned block = threads) {
  std::vector<cudaEvent_t> events(repeats + 1);
  launch(blocks, block);
  for (cudaEvent_t& event : events) {
    cudaEventCreate(&event);
    launch(blocks, block);
    cudaEventRecord(event);
  }
  cudaDeviceSynchronize();
  std::vector<float> times(repeats);
  for (int i = 0; i < repeats; ++i) cudaEventElapsedTime(&times[i], events[i], events[i + 1]);
  for (cudaEvent_t event : events) cudaEventDestroy(event);
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Every whole wave up to 64 a multiprocessor, every halving of the largest grid, and steps of 6%.
unsigned sweep(const Launch& launch, unsigned most) {
  int multiprocessors = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  std::set<unsigned> grids;
  for (unsigned each = 1; each <= 64; ++each) grids.insert(std::min(most, each * multiprocessors));
  for (unsigned blocks = most; blocks >= 64; blocks /= 2) grids.insert(blocks);
  for (double blocks = most; blocks >= 64; blocks /= 1.06)
    grids.insert(static_cast<unsigned>(blocks));
  std::vector<std::pair<double, unsigned>> timed;
  for (const unsigned blocks : grids) timed.emplace_back(median_ms(launch, blocks, 3), blocks);
  std::sort(timed.begin(), timed.end());
  timed.resize(std::min<size_t>(timed.size(), 8));
  for (auto& [ms, blocks] : timed) ms = median_ms(launch, blocks, 21);
  return std::min_element(timed.begin(), timed.end())->second;
}

void compare(const char* name, Kernel kernel, size_t count, float* out, const float* in) {
  const Launch launch = [&](unsigned blocks, unsigned block) {
    kernel<<<blocks, block>>>(out, in, count);
  };
  int launches = 0;
  const unsigned tuned = gpuwhy::tune_launch(name, count, threads, nullptr, [&](unsigned blocks) {
    ++launches;
    launch(blocks, threads);
  });
  const auto most = static_cast<unsigned>((count + threads - 1) / threads);
  const unsigned best = sweep(launch, most);
  int occupancy_blocks = 0, occupancy_threads = 0;
  cudaOccupancyMaxPotentialBlockSize(&occupancy_blocks, &occupancy_threads, kernel);
  const double best_ms = median_ms(launch, best, 41);
  const auto over = [&](unsigned blocks, unsigned block) {
    return 100 * (median_ms(launch, blocks, 41, block) / best_ms - 1);
  };
  std::printf("| %s | %.0f µs on %u | %+.1f%% on %u | %d | %+.0f%% | %+.0f%% |\n", name,
              1e3 * best_ms, best, over(tuned, threads), tuned, launches, over(most, threads),
              over(occupancy_blocks, occupancy_threads));
}

template <class Work>
double seconds_each(int repeats, Work work) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

}  // namespace

int main() try {
  char cache[] = "/tmp/gpuwhy-bench-XXXXXX";
  if (mkdtemp(cache) == nullptr || setenv("XDG_CACHE_HOME", cache, 1) != 0) return 2;
  constexpr size_t largest = 50'000'000;
  float *in = nullptr, *out = nullptr;
  if (cudaMalloc(&in, 4 * largest) != cudaSuccess || cudaMalloc(&out, 4 * largest) != cudaSuccess)
    return 2;
  cudaMemset(in, 0, 4 * largest);
  cudaDeviceSynchronize();

  for (int run = 0; run < 3; ++run) {
    gpuwhy::preflight_report report;
    const double seconds = seconds_each(1, [&] { report = gpuwhy::preflight(); });
    std::printf("preflight: %.0f ms, %zu findings\n%s", 1e3 * seconds, report.findings.size(),
                report.not_measured.c_str());
  }
  std::puts(
      "| Kernel | Sweep's best | tune_launch | Launches | Thread per element | Occupancy API |");
  compare("copy", copy, largest, out, in);
  compare("arithmetic", arithmetic, 10'000'000, out, in);
  compare("sum", sum, largest, out, in);
  compare("histogram", histogram, 20'000'000, out, in);
  compare("random gather", random_gather, 16'000'003, out, in);
  compare("mandelbrot", mandelbrot, 2048 * 2048, out, in);
  compare("strided gather", strided_gather, 16'000'003, out, in);
  std::printf("a remembered answer: %.0f ns\n", 1e9 * seconds_each(1'000'000, [] {
                                                  gpuwhy::tune_launch("copy", largest, threads,
                                                                      nullptr, [](unsigned) {});
                                                }));
  std::filesystem::remove_all(cache);
  return cudaGetLastError() == cudaSuccess ? 0 : 2;
} catch (const gpuwhy::error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
