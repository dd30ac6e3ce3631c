#include <cstdio>

#include "standin/state.hpp"

using namespace standin;

namespace {

constexpr int not_found = 6;
constexpr int insufficient_size = 7;

struct View {
  const GpuScript& plan;
  Usage usage;
  bool loaded;

  [[nodiscard]] bool hot() const { return usage.busy_seconds >= plan.hot_after_seconds; }
};

/// A script can fail every reading at once under the name "nvmlDeviceGet".
template <class Value, class Reading>
int answer(const char* function, const GpuScript* device, Value* value, Reading reading) {
  const auto gpu = static_cast<int>(device - script().gpus.data());
  for (const char* name : {function, "nvmlDeviceGet"}) {
    if (const int code = scripted_failure(name, gpu)) return code;
  }
  const Lock lock = state().scheduler.lock();
  const Usage& usage = state().usage[gpu];
  *value =
      static_cast<Value>(reading(View{*device, usage, usage.busy_until > state().scheduler.now()}));
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return scripted_failure(__func__, -1); }

int nvmlSystemGetDriverVersion(char* text, unsigned length) {
  std::snprintf(text, length, "%s", script().release.c_str());
  return 0;
}

int nvmlSystemGetConfComputeState(unsigned* fields) {
  fields[1] = script().confidential ? 1 : 0;
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, const GpuScript** device) {
  wake_driver();  // As the real one does, which would hide a cold start.
  for (int gpu = 0; gpu < std::ssize(script().gpus); ++gpu) {
    *device = &gpu_script(gpu);
    if (pci_address(gpu) == address) return scripted_failure(__func__, gpu);
  }
  return not_found;
}

int nvmlDeviceGetBrand(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.brand; });
}

int nvmlDeviceGetPersistenceMode(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.persistence; });
}

int nvmlDeviceGetVirtualizationMode(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.virtualization; });
}

int nvmlDeviceGetCurrPcieLinkGeneration(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) {
    return gpu.loaded || gpu.plan.idle_generation == 0 ? gpu.plan.generation
                                                       : gpu.plan.idle_generation;
  });
}

int nvmlDeviceGetCurrPcieLinkWidth(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.width; });
}

int nvmlDeviceGetMaxPcieLinkGeneration(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.max_generation; });
}

int nvmlDeviceGetMaxPcieLinkWidth(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.max_width; });
}

int nvmlDeviceGetGpuMaxPcieLinkGeneration(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.plan.card_generation; });
}

int nvmlDeviceGetPcieReplayCounter(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) {
    return gpu.plan.replays + gpu.plan.replays_per_gb * gpu.usage.link_bytes / 1e9;
  });
}

int nvmlDeviceGetPowerUsage(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value,
                [&](const View& gpu) { return gpu.loaded ? gpu.plan.limit_watts * 900 : 20000; });
}

int nvmlDeviceGetEnforcedPowerLimit(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value,
                [&](const View& gpu) { return gpu.plan.limit_watts * 1000; });
}

int nvmlDeviceGetPowerManagementDefaultLimit(const GpuScript* device, unsigned* value) {
  return answer(__func__, device, value,
                [&](const View& gpu) { return gpu.plan.default_limit_watts * 1000; });
}

int nvmlDeviceGetPcieThroughput(const GpuScript* device, unsigned counter, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) {
    return counter == 1 ? gpu.plan.other_link_gbps * 1e6 : 100;
  });
}

int nvmlDeviceGetClockInfo(const GpuScript* device, unsigned clock, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) {
    return clock == 2    ? gpu.plan.memory_mhz
           : !gpu.loaded ? 210
           : gpu.hot()   ? gpu.plan.hot_sm_mhz
                         : gpu.plan.sm_mhz;
  });
}

int nvmlDeviceGetMaxClockInfo(const GpuScript* device, unsigned clock, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) {
    return clock == 2 ? gpu.plan.memory_mhz : gpu.plan.max_sm_mhz;
  });
}

int nvmlDeviceGetTemperature(const GpuScript* device, unsigned /*sensor*/, unsigned* value) {
  return answer(__func__, device, value, [&](const View& gpu) { return gpu.hot() ? 84 : 50; });
}

int nvmlDeviceGetMigMode(const GpuScript* device, unsigned* current, unsigned* /*pending*/) {
  return answer(__func__, device, current, [](const View& gpu) { return gpu.plan.mig; });
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const GpuScript* device, unsigned long long* bits) {
  return answer(__func__, device, bits, [](const View& gpu) {
    if (!gpu.loaded) return gpu.plan.idle_reasons;
    return gpu.hot() ? gpu.plan.hot_reasons : gpu.plan.reasons;
  });
}

int nvmlDeviceGetUtilizationRates(const GpuScript* device, unsigned* percents) {
  return answer(__func__, device, percents, [](const View& gpu) { return gpu.plan.utilization; });
}

int nvmlDeviceGetComputeRunningProcesses_v3(const GpuScript* device, unsigned* count,
                                            void* /*list*/) {
  const int result =
      answer(__func__, device, count, [](const View& gpu) { return gpu.plan.other_processes; });
  return result == 0 && *count > 0 ? insufficient_size : result;
}

}  // extern "C"
