// Two ranks land on one GPU and take turns. Fixed: one rank for that GPU does both parts.
#include <sys/wait.h>
#include <unistd.h>

#include "example.cuh"

int main(int argc, char** argv) {
  const int ranks = is_fixed(argc, argv) ? 1 : 2;
  if (ranks == 2) fork();
  float* values = device_floats(full_count);
  {
    const Timed timed;
    for (int step = 0; step < 100 / ranks; ++step)
      relax<<<full_grid, block_threads>>>(values, full_count, 500000);
  }
  wait(nullptr);
}
