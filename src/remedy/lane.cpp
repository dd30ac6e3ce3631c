#include "remedy/lane.hpp"

#include <algorithm>

#include "platform/resources.hpp"
#include "remedy/pipeline.hpp"

namespace gpuwhy::remedy {
namespace {

// A server core moves 5 to 10 GB/s, so twelve fill the fastest PCIe link.
constexpr unsigned most_helpers = 11;

}  // namespace

Lane::Context::Context(const cuda::Driver& driver) : dma(driver) {
  driver.event_create.must(&barrier, CU_EVENT_DISABLE_TIMING);
}

Lane::Lane(const cuda::Driver& driver, const Settings& settings)
    : driver_(driver),
      settings_(settings),
      helpers_(settings.helpers.value_or(std::min(platform::usable_cpus() - 1, most_helpers))),
      ring_(settings.ring_bytes),
      crew_(settings.ring_bytes / settings.piece_bytes) {
  // Huge pages pin some ten times faster. The ring is ours and not cuMemHostAlloc's, so that a
  // device reset cannot take it from under the crew.
  platform::advise_huge_pages(ring_.span());
}

Lane::~Lane() { driver_.host_unregister(ring_.data()); }

Lane::Context& Lane::current_context() {
  CUcontext handle{};
  unsigned long long id = 0;
  driver_.context_current.must(&handle);
  driver_.context_id.must(handle, &id);
  // A reset brings the same handle back with another id.
  std::unique_ptr<Context>& context = contexts_[handle];
  if (!context || context->id != id) {
    context = std::make_unique<Context>(driver_);
    context->id = id;
  }
  return *context;
}

bool Lane::reach_end_of(CUstream stream, bool wait) {
  // Unlike querying or synchronising the stream, an event also covers its implicit dependency on
  // the legacy stream.
  CUevent barrier = current_context().barrier;
  driver_.event_record.must(barrier, stream);
  if (wait) driver_.event_synchronize.must(barrier);
  return wait || driver_.event_query(barrier) == CUDA_SUCCESS;
}

void Lane::copy(const Transfer& transfer) {
  // The registration ends with the context that made it.
  if (!is_known_to_driver(driver_, ring_.data())) {
    driver_.host_register.must(ring_.data(), ring_.size(), CU_MEMHOSTREGISTER_PORTABLE);
  }
  const Job job{.direction = transfer.direction,
                .host = {transfer.host, transfer.bytes},
                .ring = ring_.span(),
                .piece_bytes = settings_.piece_bytes,
                .move = streaming_};
  const auto helpers = static_cast<unsigned>(std::min<std::size_t>(helpers_, job.pieces() - 1));
  run_pipeline(job, transfer.device, helpers, crew_, current_context().dma);
}

}  // namespace gpuwhy::remedy
