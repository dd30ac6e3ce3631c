#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy::diagnose {

/// Worst first.
enum class Severity : std::uint8_t { fault, advice, normal };

struct Finding {
  std::string id;
  Severity severity = Severity::advice;
  std::string summary;
  std::vector<std::string> evidence;
  std::string fix;
  /// Shell commands that go with `fix`. They never hold free text from a record.
  std::vector<std::string> commands;
  std::optional<int> gpu;
};

inline const char* name(Severity severity) {
  if (severity == Severity::fault) return "fault";
  return severity == Severity::advice ? "advice" : "normal";
}

}  // namespace gpuwhy::diagnose
