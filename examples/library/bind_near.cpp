// Moves to the GPU's NUMA node. Buffers and threads made after that follow.
#include <gpuwhy/gpuwhy.hpp>
#include <iostream>

int main() try {
  const gpuwhy::placement where = gpuwhy::bind_near(0);
  if (where.node < 0) {
    std::cout << "there is no node to choose\n";
  } else {
    std::cout << "memory on node " << where.node
              << (where.runs_there ? ", and running there\n" : "\n");
  }
} catch (const gpuwhy::error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
