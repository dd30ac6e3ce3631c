#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"
#include "runner/check.hpp"
#include "runner/fix.hpp"

// Each command throws std::exception, with a message for the user, if it cannot do its job.
namespace gpuwhy::cli {

struct CheckCommand {
  runner::CheckOptions check;
  std::string record_path;
  OutputOptions output;

  [[nodiscard]] int run() const;
};

struct FixCommand {
  /// As env has them, since every other status is the program's.
  enum Status : int { failed = 125, cannot_execute = 126, not_found = 127 };

  runner::FixOptions fix;
  std::vector<std::string> program;

  /// Returns only if the program did not start.
  [[nodiscard]] int run() const;
};

struct ExplainCommand {
  std::vector<std::string> files;
  OutputOptions output;

  [[nodiscard]] int run() const;
};

}  // namespace gpuwhy::cli
