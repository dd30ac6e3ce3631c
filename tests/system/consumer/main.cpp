#include <gpuwhy/gpuwhy.hpp>
#include <iostream>

int main() try {
  gpuwhy::wait_for_warm_up();
  std::cout << "node " << gpuwhy::bind_near().node << '\n';
} catch (const gpuwhy::error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
