#include "remedy/staged_copier.hpp"

namespace gpuwhy::remedy {
namespace {

// The driver buffers small asynchronous uploads (up to 2 MiB on release 580) without waiting for
// the stream. Waiting where it would not can deadlock a program, so this leaves a margin.
constexpr std::size_t driver_waits_from_bytes = std::size_t{8} << 20U;

/// Another thread's global capture would otherwise forbid our waits and be broken by them.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const cuda::Driver& driver) : driver_(driver) {
    driver.exchange_capture_mode.must(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }

 private:
  const cuda::Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

bool has(const cuda::Driver& driver, CUdevice_attribute attribute, int gpu) {
  int value = 0;
  return driver.device_attribute(&value, attribute, gpu) == CUDA_SUCCESS && value != 0;
}

}  // namespace

StagedCopier::Gpu& StagedCopier::gpu(int ordinal) {
  const std::lock_guard lock(gpus_mutex_);
  const auto [entry, is_new] = gpus_.try_emplace(ordinal);
  if (is_new) {
    entry->second.shares_host_memory =
        has(driver_, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal) ||
        has(driver_, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, ordinal);
  }
  return entry->second;
}

std::optional<Refusal> StagedCopier::stage(const CopyRequest& request, const Transfer& transfer) {
  Gpu& target = gpu(transfer.gpu);
  if (target.shares_host_memory) return Refusal::shared_memory_gpu;
  // Never wait for the lane: its user may be waiting for work that this thread has yet to queue.
  const std::unique_lock lock(target.in_use, std::try_to_lock);
  if (!lock) return Refusal::ring_in_use;

  const RelaxedCapture relaxed(driver_);
  if (!target.lane) target.lane = std::make_unique<Lane>(driver_, settings_);
  const bool driver_would_wait = request.blocking || transfer.direction == Direction::down ||
                                 transfer.bytes >= driver_waits_from_bytes;
  if (!target.lane->reach_end_of(request.stream, driver_would_wait)) return Refusal::stream_busy;
  target.lane->copy(transfer);
  return std::nullopt;
}

std::optional<Refusal> StagedCopier::try_copy(const CopyRequest& request) noexcept {
  if (request.bytes < settings_.smallest_bytes) return Refusal::too_small;
  if (fork_watch_.forked()) return Refusal::forked;
  try {
    const auto verdict = classify(driver_, request);
    if (const auto* refusal = std::get_if<Refusal>(&verdict)) return *refusal;
    return stage(request, std::get<Transfer>(verdict));
  } catch (const std::exception&) {
    return Refusal::driver_error;
  }
}

}  // namespace gpuwhy::remedy
