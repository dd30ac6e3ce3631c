// Uploads a table row by row. Fixed: in one copy.

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int rows = 2048;
  constexpr int columns = 256;
  const float* host = pinned_floats(rows * columns);
  float* device = device_floats(rows * columns);
  const int piece = is_fixed(argc, argv) ? rows * columns : columns;

  const Timed timed;
  for (int step = 0; step < 50; ++step) {
    for (int at = 0; at < rows * columns; at += piece)
      check(cudaMemcpyAsync(device + at, host + at, piece * sizeof(float), cudaMemcpyHostToDevice));
    relax<<<full_grid, block_threads>>>(device, rows * columns, 50000);
  }
}
