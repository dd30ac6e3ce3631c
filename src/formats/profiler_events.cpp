#include "formats/profiler_events.hpp"
#include "text/strings.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuwhy::formats {
namespace {

using timeline::Direction;
using timeline::Event;
using timeline::Kind;

// Microseconds: up to the year 2096, and up to eleven days.
constexpr long double latest_start = 4e15L, longest_duration = 1e12L;
// Some tools count from the first GPU event, so that its call comes before zero.
constexpr long double lead = 1e9L;
constexpr std::uint64_t most_operators = 8'000'000;
constexpr std::size_t most_held_labels = 100'000;

/// From a name such as "Memcpy HtoD (Pageable -> Device)".
void describe_copy(std::string_view name, Event& event) {
  if (text::has_any(name, {"HtoD", "HtoA"})) event.direction = Direction::up;
  if (text::has_any(name, {"DtoH", "AtoH"})) event.direction = Direction::down;
  if (event.direction == Direction::device) return;
  if (text::has_any(name, {"Pageable", "Pinned"}))
    event.memory =
        text::has(name, "Pageable") ? timeline::Memory::pageable : timeline::Memory::pinned;
}

/// An `overhead` event is the driver's or the profiler's doing, and never the program's.
std::optional<Kind> overhead_kind(std::string_view name) {
  if (name == "Not traced") return Kind::untraced;
  if (text::is_any(name, {"JIT", "Driver Compiler"})) return Kind::jit;
  if (name == "Start-up") return Kind::startup;
  if (name == "Loading" || name.ends_with("Function Loading") || name.ends_with("Module Loading"))
    return Kind::module_load;
  // The host waits for the GPU there, within a launch that is listed too.
  if (name == "Command Buffer Full") return std::nullopt;
  return Kind::tracer;
}

/// What the labels that PyTorch gives to its own parts say of the host.
std::optional<record::Doing> doing_under(std::string_view label) {
  if (label.starts_with("enumerate(DataLoader)"))
    return text::has(label, "SingleProcess") ? record::Doing::loader
                                             : record::Doing::loader_workers;
  if (text::has_any(label, {"entire_frame_compile", "compile_inner", "compile_fx"}))
    return record::Doing::compiling;
  return std::nullopt;
}

}  // namespace

void ProfilerEvents::note_operator(const ProfilerEntry& entry) {
  if (entry.operator_id == 0 || entry.operator_id >= most_operators) return;
  if (operators_.size() <= entry.operator_id) operators_.resize(entry.operator_id + 1);
  operators_[entry.operator_id] = timeline_.names().number(entry.name);
}

void ProfilerEvents::add_label(const ProfilerEntry& entry, Event event) {
  if (const auto name = timeline::step_range_name(entry.name)) {
    event.kind = Kind::range;
    event.name = timeline_.names().number(*name);
    timeline_.add(event);
  }
  if (const auto doing = doing_under(entry.name)) {
    event.doing = *doing;
    unsampled_labels_.push_back(event);
  }
  if (unsampled_labels_.size() >= most_held_labels) sample_labels();
}

void ProfilerEvents::sample_labels() {
  if (python_.any()) unsampled_labels_.clear();
  for (const Event& label : std::exchange(unsampled_labels_, {})) {
    add_samples(
        {.where = label.doing == record::Doing::compiling ? "torch.compile" : "DataLoader.__next__",
         .doing = label.doing},
        label);
  }
}

void ProfilerEvents::add_samples(const std::vector<PythonCalls::Stay>& stays) {
  for (const auto& [site, start, end] : stays) add_samples(site, {.start = start, .end = end});
}

/// As a tracer's samples would have seen it.
void ProfilerEvents::add_samples(const record::Site& site, Event stretch) {
  constexpr timeline::Nanoseconds most_samples = 256;
  const timeline::Nanoseconds count = std::clamp<timeline::Nanoseconds>(
      (stretch.end - stretch.start) / sample_interval, 1, most_samples);
  const timeline::Nanoseconds each = (stretch.end - stretch.start) / count;
  const std::uint32_t number = timeline_.names().number(
      site.where + '\n' + site.outside_model.value_or("") + '\n' + site.callback.value_or("") +
      '\n' + site.calling.value_or("") + '\n' + site.inside.value_or(""));
  if (number != 0) sampled_sites_.try_emplace(number, site);
  for (timeline::Nanoseconds i = 0; i < count; ++i) {
    const timeline::Nanoseconds time = stretch.start + i * each + each / 2;
    timeline_.add({.start = time,
                   .end = time,
                   .amount = static_cast<std::uint64_t>(each),
                   .site = number,
                   .lane = 1,
                   .process = stretch.process,
                   .kind = Kind::sample,
                   .doing = site.doing});
  }
}

void ProfilerEvents::set_rank(std::uint64_t rank) {
  timeline_.catalog().ranks[0] = static_cast<int>(std::min<std::uint64_t>(rank, INT32_MAX));
}

void ProfilerEvents::add_call(const ProfilerEntry& entry, Event event) {
  if (entry.name.starts_with("hip")) other_vendor_ = true;
  const auto kind = timeline::classify_call(entry.name);
  if (!kind) return;
  event.kind = *kind;
  has_launches_ = has_launches_ || kind == Kind::launch || kind == Kind::graph_launch;
  event.name = timeline_.names().number(timeline::plain_call_name(entry.name));
  // Some releases of Kineto repeat a call's own number there, which is another operator's too.
  const bool names_operator = entry.operator_id != entry.correlation;
  event.site =
      names_operator && entry.operator_id < operators_.size() ? operators_[entry.operator_id] : 0;
  timeline_.add(event);
}

void ProfilerEvents::add_event(const ProfilerEntry& entry) {
  if (entry.phase != "X" || !(entry.start > -lead && entry.start < latest_start) ||
      !(entry.duration >= 0 && entry.duration < longest_duration))
    return;
  Event event{.start = std::llround(1000 * (lead + entry.start)),
              .end = std::llround(1000 * (lead + entry.start + entry.duration)),
              .correlation = static_cast<std::uint32_t>(entry.correlation),
              .process = static_cast<std::uint16_t>(entry.correlation >> 32U),
              .gpu = static_cast<std::uint8_t>(entry.device)};
  start_ = std::min(start_, event.start);
  end_ = std::max(end_, event.end);

  // The capitalised categories are those before PyTorch 1.13.
  const auto is = [&](const char* now, const char* once) {
    return entry.category == now || entry.category == once;
  };
  // Before PyTorch 1.13, labels are among the operators.
  if (entry.category == "user_annotation" ||
      (is("cpu_op", "Operator") && text::has(entry.name, "#")))
    add_label(entry, event);
  if (is("cpu_op", "Operator")) {
    first_operator_ = std::min(first_operator_, {event.start, entry.thread});
    return note_operator(entry);
  }
  if (entry.category == "python_function" && entry.thread == first_operator_.second &&
      (python_.any() || used_devices_.empty()))
    return add_samples(python_.add(entry.name, event.start, event.end));
  if (is("cuda_runtime", "Runtime") || entry.category == "cuda_driver")
    return add_call(entry, event);
  if (is("kernel", "Kernel")) {
    event.kind = Kind::kernel;
    event.name = timeline_.names().number(entry.name);
    event.amount = entry.blocks;
    event.block_threads = static_cast<std::uint16_t>(entry.block_threads);
  } else if (is("gpu_memcpy", "Memcpy")) {
    event.kind = Kind::copy;
    event.amount = entry.bytes;
    describe_copy(entry.name, event);
  } else if (is("gpu_memset", "Memset")) {
    event.kind = Kind::fill;
    event.name = timeline_.names().number("memset");
  } else if (entry.category == "page_faults") {
    event.kind = Kind::page_faults;
    event.amount = entry.blocks;
  } else if (const auto kind =
                 entry.category == "overhead" ? overhead_kind(entry.name) : std::nullopt) {
    event.kind = *kind;
    from_gpuwhy_ = from_gpuwhy_ || entry.name == "gpuwhy";
  } else {
    return;
  }
  if (event.is_gpu_work()) used_devices_.insert(event.gpu);
  sample_labels();
  timeline_.add(event);
}

void ProfilerEvents::add_device(const ProfilerEntry& entry) {
  constexpr std::uint64_t cuda_warp_threads = 32, most_multiprocessors = 65536;
  if ((entry.warp_threads != 0 && entry.warp_threads != cuda_warp_threads) ||
      entry.name.starts_with("AMD") || entry.name.starts_with("Intel"))
    other_vendor_ = true;
  const auto index = static_cast<std::uint8_t>(entry.device);
  const auto multiprocessors =
      static_cast<int>(std::min(entry.multiprocessors, most_multiprocessors));
  devices_[index] = {
      .index = index,
      .name = entry.name.substr(0, 256),
      .compute_capability = std::to_string(entry.major) + "." + std::to_string(entry.minor),
      .multiprocessors = multiprocessors};
  timeline_.catalog().multiprocessors[index] = multiprocessors;
}

const char* ProfilerEvents::why_empty(const char* source) const {
  if (other_vendor_) return "the trace holds no NVIDIA GPU work: it is of another maker's GPU";
  if (has_launches_)
    return "the profiler recorded launches but not their kernels, as happens under WSL2 or where "
           "it is "
           "older than the driver; update it, or use gpuwhy trace";
  return source == std::string_view(record::torch_source)
             ? "the trace holds no NVIDIA GPU work; record it with ProfilerActivity.CUDA"
             : "the profile holds no NVIDIA GPU work; record it with --trace=cuda,nvtx";
}

record::Record ProfilerEvents::finish(const char* source, const std::string& kind) {
  record::Record record{.sources = {from_gpuwhy_ ? "gpuwhy's timeline" : source}};
  if (other_vendor_ || used_devices_.empty()) {
    record.program.emplace();
    if (has_launches_ && !other_vendor_) record.program->partial = true;
    record.omit({record::Reason::not_in_input, "everything", why_empty(source)});
    return record;
  }
  add_samples(python_.finish());
  sample_labels();
  timeline_.catalog().site = [&](std::uint32_t site) {
    if (const auto sampled = sampled_sites_.find(site); sampled != sampled_sites_.end())
      return std::optional(sampled->second);
    return site != 0 ? std::optional(record::Site{timeline_.names().at(site).substr(0, 256)})
                     : std::nullopt;
  };
  timeline_.report(start_, end_, record);
  for (const auto& [index, gpu] : devices_) {
    if (used_devices_.contains(index)) record.gpus.push_back(gpu);
  }
  if (record::Program& program = record.program.value();
      program.lacks_kernels() && program.partial != true) {
    program.partial = true;
    record.omit({record::Reason::unseen, "the gaps between kernels",
                 "the kernels of " + std::to_string(program.launches_without_record) +
                     " launches were not recorded"});
  }
  const std::string why = "not in " + kind + "; gpuwhy trace -- PROGRAM sees more";
  record.omit(record::missing_limits(record::Reason::not_in_input, why));
  for (const char* what : {"kernels' arguments", "the profiler's own cost"})
    record.omit({record::Reason::not_in_input, what, why});
  return record;
}

}  // namespace gpuwhy::formats
