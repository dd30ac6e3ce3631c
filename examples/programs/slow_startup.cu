// Starts a process, and so CUDA, for each small job. Fixed: one process does them all.
#include <sys/wait.h>
#include <unistd.h>

#include "example.cuh"

void job() {
  relax<<<full_grid, block_threads>>>(device_floats(full_count), full_count, 100000);
  check(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  for (int i = 0; i < 6; ++i) {
    if (is_fixed(argc, argv)) {
      job();
    } else if (fork() == 0) {
      job();
      return 0;
    }
    wait(nullptr);
  }
}
