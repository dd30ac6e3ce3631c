// Times a kernel on 128 elements. Fixed: on enough for the time to mean something.

#include "example.cuh"

int main(int argc, char** argv) {
  const int count = is_fixed(argc, argv) ? 64 << 20 : 128;
  float* values = device_floats(count);

  const Timed timed;
  for (int run = 0; run < 3; ++run)
    relax<<<(count + block_threads - 1) / block_threads, block_threads>>>(values, count, 7);
}
