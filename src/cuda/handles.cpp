#include "cuda/handles.hpp"

namespace gpuwhy::cuda {

DeviceMemory allocate_device(const Driver& driver, std::size_t bytes) {
  CUdeviceptr address{};
  driver.allocate.must(&address, bytes);
  return {driver, address};
}

DeviceMemory allocate_managed(const Driver& driver, std::size_t bytes) {
  CUdeviceptr address{};
  driver.allocate_managed.must(&address, bytes, CU_MEM_ATTACH_GLOBAL);
  return {driver, address};
}

PinnedMemory allocate_pinned(const Driver& driver, std::size_t bytes) {
  void* address = nullptr;
  driver.host_allocate.must(&address, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  return {driver, address};
}

Stream create_stream(const Driver& driver) {
  CUstream stream{};
  driver.stream_create.must(&stream, CU_STREAM_NON_BLOCKING);
  return {driver, stream};
}

Event create_timing_event(const Driver& driver) {
  CUevent event{};
  driver.event_create.must(&event, CU_EVENT_DEFAULT);
  return {driver, event};
}

Context::Context(const Driver& driver, int ordinal) : driver_(driver), held_(ordinal != current) {
  if (!held_) {
    driver.context_current.must(&context_);
    driver.context_device.must(&device_);
    return;
  }
  driver.init.must(0);
  driver.device_get.must(&device_, ordinal);
  driver.primary_retain.must(&context_, device_);
  make_current();
}

}  // namespace gpuwhy::cuda
