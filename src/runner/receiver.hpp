#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/protocol.hpp"
#include "record/record.hpp"
#include "runner/timeline_file.hpp"
#include "timeline/timeline.hpp"

namespace gpuwhy::runner {

/// Joins the messages of a program's collectors, one a process, into one timeline.
class Receiver {
 public:
  /// `file` may be null.
  Receiver(record::Record& record, TimelineFile* file) : record_(record), file_(file) {}

  void take(int client, std::string_view bytes);

  /// The GPUs that have had work, the busiest first.
  [[nodiscard]] std::vector<record::Gpu> gpus() const;

  /// Fills in the record's program, and says what was missed.
  void finish(timeline::Nanoseconds start, timeline::Nanoseconds end);

 private:
  /// Each process numbers names, sites and GPUs its own way.
  struct Process {
    std::string unread;
    std::vector<std::uint32_t> names, sites;
    std::map<std::uint8_t, std::uint8_t> gpus;
    bool ended = false;
  };
  struct SeenGpu {
    std::string key;
    record::Gpu gpu;
    std::uint64_t events = 0;
  };

  void handle(Process& process, const collect::Message& message, std::string_view text);
  void add_event(Process& process, timeline::Event event);
  void add_gpu(Process& process, const timeline::Event& event, std::string_view text);
  std::uint8_t gpu_number(const std::string& key);
  void note_gaps(record::Program& program);

  /// A quarter of a second of the fastest launching stays unswept, in 25 MB.
  static constexpr std::size_t window_events = std::size_t{1} << 19U;

  record::Record& record_;
  TimelineFile* file_;
  timeline::Timeline timeline_{window_events};
  timeline::Texts sites_;
  std::map<int, Process> processes_;
  std::vector<SeenGpu> gpus_;
  record::Jit jit_;
  std::optional<record::Migrations> migrations_;
  std::uint64_t dropped_ = 0;
  bool troubled_ = false;
};

}  // namespace gpuwhy::runner
