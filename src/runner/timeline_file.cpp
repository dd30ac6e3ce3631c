#include "runner/timeline_file.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "timeline/timeline.hpp"

namespace gpuwhy::runner {
namespace {

using timeline::Direction;
using timeline::Event;
using timeline::Kind;

constexpr int first_process_track = 256;

const char* category(const Event& event) {
  if (event.kind == Kind::kernel) return "kernel";
  if (event.kind == Kind::copy) return "gpu_memcpy";
  if (event.kind == Kind::fill) return "gpu_memset";
  return event.name != 0 ? "cuda_runtime" : "overhead";
}

std::string own_name(const Event& event) {
  if (event.kind == Kind::copy) {
    constexpr std::array memories{"Pageable", "Pinned", "Staged", "Device"};
    const char* host = memories.at(static_cast<std::size_t>(event.memory));
    if (event.direction == Direction::up) return fmt::format("Memcpy HtoD ({} -> Device)", host);
    if (event.direction == Direction::down) return fmt::format("Memcpy DtoH (Device -> {})", host);
    return "Memcpy DtoD (Device -> Device)";
  }
  if (event.kind == Kind::tracer) return "gpuwhy";
  if (event.kind == Kind::jit) return "JIT";
  if (event.kind == Kind::page_faults) return "Page faults";
  return event.kind == Kind::startup ? "Start-up" : "Loading";
}

}  // namespace

TimelineFile::TimelineFile(const std::filesystem::path& path)
    : file_(path),
      pending_(R"({"displayTimeUnit":"ns","traceEvents":[)"
               "\n") {}

const std::string& TimelineFile::quoted(std::uint32_t name, const timeline::Texts& names) {
  if (quoted_names_.size() <= name) quoted_names_.resize(name + 1);
  std::string& text = quoted_names_[name];
  if (text.empty()) {
    text = nlohmann::json(timeline::readable_name(names.at(name)))
               .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
  return text;
}

void TimelineFile::name_track(int id, const std::string& name) {
  pending_ += fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"{}"}}}},)"
                          "\n",
                          id, name);
}

void TimelineFile::add(const Event& event, const timeline::Texts& names) {
  if (!file_) return;
  const int track = event.is_gpu_work() ? event.gpu : first_process_track + event.process;
  const auto slot = static_cast<std::size_t>(track);
  if (named_tracks_.size() <= slot) named_tracks_.resize(slot + 1);
  if (!named_tracks_[slot]) {
    name_track(track, event.is_gpu_work() ? fmt::format("GPU {}", event.gpu)
                                          : fmt::format("Process {}", event.process));
  }
  named_tracks_[slot] = true;

  // Each process numbers its streams and correlations from the start.
  const std::uint64_t process = event.process;
  const timeline::Nanoseconds duration = event.end - event.start;
  auto out = std::back_inserter(pending_);
  fmt::format_to(
      out,
      R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03},"args":{{"correlation":{})",
      category(event),
      event.name != 0 && event.kind != Kind::copy ? quoted(event.name, names)
                                                  : '"' + own_name(event) + '"',
      track, event.is_gpu_work() ? process * 10000 + event.lane : event.lane, event.start / 1000,
      event.start % 1000, duration / 1000, duration % 1000, process << 32U | event.correlation);
  if (event.is_gpu_work()) fmt::format_to(out, R"(,"device":{})", event.gpu);
  if (event.kind == Kind::copy) fmt::format_to(out, R"(,"bytes":{})", event.amount);
  if (event.kind == Kind::kernel)
    fmt::format_to(out, R"(,"grid":[{}],"block":[{}])", event.amount, event.block_threads);
  pending_ += "}},\n";
  if (constexpr std::size_t block_bytes = 1U << 20U; pending_.size() >= block_bytes)
    write_pending();
}

void TimelineFile::write_pending() {
  try {
    if (file_) file_->append(pending_);
  } catch (const std::system_error& error) {
    // Gives the space back at once: the program may need it.
    failure_ = error.what();
    file_.reset();
  }
  pending_.clear();
}

std::optional<std::string> TimelineFile::finish() {
  pending_ += R"({"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}}]})"
              "\n";
  write_pending();
  try {
    if (file_) file_->publish();
  } catch (const std::system_error& error) {
    failure_ = error.what();
  }
  file_.reset();
  return failure_;
}

}  // namespace gpuwhy::runner
