#include "probe/probes.hpp"

#include "remedy/staged_copier.hpp"

namespace gpuwhy::probe {

void measure_staged_copies(Workbench& bench, record::Gpu& gpu) {
  remedy::StagedCopier copier(bench.driver());
  const std::span<std::byte> host = bench.pageable();
  std::byte* device = cuda::as_pointer(bench.device().first);
  const auto time = [&](void* destination, const void* source) {
    return bench.timer().rate(host.size(), [&] {
      if (const auto refusal =
              copier.try_copy({destination, source, host.size(), bench.timer().stream()})) {
        throw std::runtime_error(remedy::describe(*refusal));
      }
    });
  };
  gpu.copies.staged.up = time(device, host.data());
  gpu.copies.staged.down = time(host.data(), device);
}

}  // namespace gpuwhy::probe
