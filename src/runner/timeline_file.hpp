#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "platform/files.hpp"
#include "timeline/event.hpp"
#include "timeline/texts.hpp"

namespace gpuwhy::runner {

/// Writes events as they come in Chrome's trace format, with the PyTorch profiler's categories, so
/// that Perfetto and `gpuwhy explain` both open it.
class TimelineFile {
 public:
  /// Throws std::system_error.
  explicit TimelineFile(const std::filesystem::path& path);

  void add(const timeline::Event& event, const timeline::Texts& names);
  /// Returns why the file could not be written, if so. It is then gone.
  std::optional<std::string> finish();

 private:
  void write_pending();
  void name_track(int id, const std::string& name);
  const std::string& quoted(std::uint32_t name, const timeline::Texts& names);

  std::optional<platform::OutputFile> file_;
  std::optional<std::string> failure_;
  std::string pending_;
  std::vector<std::string> quoted_names_;
  std::vector<bool> named_tracks_;
};

}  // namespace gpuwhy::runner
