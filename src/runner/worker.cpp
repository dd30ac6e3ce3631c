#include "runner/worker.hpp"

#include <algorithm>
#include <sstream>

#include "platform/child.hpp"
#include "probe/probes.hpp"
#include "runner/step.hpp"
#include "storage/record_json.hpp"

namespace gpuwhy::runner {
namespace {

/// Holds what one process's tasks share. A process serves one GPU, or the machine as a whole.
class Worker {
 public:
  /// Returns why the task failed, or nothing.
  std::string attempt(const Task& task, record::Record& record) {
    try {
      perform(task, record);
      return "";
    } catch (const cuda::Error& error) {
      return std::string(error.call()) + ": " + driver().describe(error.result());
    } catch (const std::bad_alloc&) {
      return "the host is out of memory";
    } catch (const std::exception& error) {
      return error.what();
    }
  }

 private:
  void perform(const Task& task, record::Record& record) {
    if (task.step == step::host) return probe::describe_host(record);
    if (task.step == step::jit_cache) return probe::describe_jit_cache(record.startup.jit_cache);
    if (task.step == step::inventory) return probe::describe_gpus(driver(), record);
    if (task.step == step::host_memory) return probe::measure_host_memory(record.host);
    if (task.step == step::startup) {
      return record.startup.without_client.push_back(probe::time_start(task.gpu, record.driver));
    }
    if (task.step == step::plain_costs || task.step == step::traced_costs) {
      record::Program& program = record.program.emplace();
      return probe::measure_operation_costs(
          driver(), task.gpu,
          task.step == step::plain_costs ? program.plain_costs : program.traced_costs);
    }
    if (task.step == step::peers) {
      std::vector<record::Gpu*> gpus;
      for (record::Gpu& gpu : record.gpus) {
        if (may_load(gpu, task.force)) gpus.push_back(&gpu);
      }
      return probe::measure_peers(driver(), record.host, gpus);
    }
    perform_on(record.gpu(task.gpu), task, record);
  }

  void perform_on(record::Gpu& gpu, const Task& task, record::Record& record) {
    const auto sensors = [&] { return probe::Sensors(nvml(record), record, gpu); };
    if (task.step == step::sensors) return probe::describe_settings(sensors(), gpu);
    if (task.step == step::watch) return probe::observe_clocks_if_loaded(sensors(), gpu.clocks);
    if (task.step == step::activity) return probe::observe_other_users(sensors(), gpu.activity);

    probe::Workbench& bench = bench_for(gpu);
    if (task.step == step::context) {
      gpu.free_bytes = bench.free_bytes();
      return;
    }
    if (task.step == step::slicing) return probe::observe_time_slicing(bench, gpu.activity);
    if (task.step == step::device_memory) return probe::measure_device_memory(bench, gpu);
    if (task.step == step::launch) return probe::measure_launches(bench, gpu.kernels);
    if (task.step == step::grid) return probe::measure_grid_sweep(bench, gpu.kernels);
    if (task.step == step::numa) return probe::measure_copies_by_node(bench, record.host, gpu);
    if (task.step == step::load) {
      return probe::observe_clocks_under_load(bench, sensors(),
                                              platform::Seconds(task.load_seconds), gpu.clocks);
    }

    // The headline rates show the machine at its best; the numa probe shows the rest.
    const auto binding = probe::bind_near(record.host, gpu);
    if (task.step == step::pinned) return probe::measure_pinned_copies(bench, sensors(), gpu);
    if (task.step == step::sizes) return probe::measure_copies_by_size(bench, gpu.copies);
    if (task.step == step::staged) return probe::measure_staged_copies(bench, gpu);
    if (task.step == step::managed) return probe::measure_managed_memory(bench, gpu.managed);
    if (task.step != step::pageable) throw std::invalid_argument("no such probe");
    gpu.copies.pageable = bench.time_copies(bench.pageable());
  }

  const cuda::Driver& driver() { return driver_ ? *driver_ : driver_.emplace(); }

  const cuda::nvml::Library* nvml(record::Record& record) {
    if (!nvml_ && !record.driver.nvml_failure) {
      nvml_ = probe::open_nvml(record);
      if (nvml_) probe::describe_system(*nvml_, record.driver);
    }
    return nvml_ ? &*nvml_ : nullptr;
  }

  probe::Workbench& bench_for(record::Gpu& gpu) {
    try {
      return bench_ ? *bench_ : bench_.emplace(driver(), gpu.index);
    } catch (const cuda::Error& error) {
      gpu.context_failure = {error.call(), error.result(), driver().describe(error.result())};
      throw;
    }
  }

  std::optional<cuda::Driver> driver_;
  std::optional<cuda::nvml::Library> nvml_;
  std::optional<probe::Workbench> bench_;
};

}  // namespace

void serve_tasks() {
  platform::Channel parent = platform::channel_to_parent();
  Worker worker;
  while (const auto line = parent.receive()) {
    std::string name;
    Task task;
    std::istringstream(*line) >> name >> task.gpu >> task.load_seconds >> task.force;
    task.step = name;
    record::Record record = storage::from_json(parent.receive().value_or(""));
    std::string why = worker.attempt(task, record);
    std::ranges::replace(why, '\n', ' ');
    parent.send(why + '\n' + storage::to_json(record, storage::Layout::one_line));
  }
}

}  // namespace gpuwhy::runner
