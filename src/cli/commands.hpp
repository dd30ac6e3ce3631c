#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"
#include "runner/check.hpp"

// Each command throws std::exception, with a message for the user, if it cannot do its job.
namespace gpuwhy::cli {

struct CheckCommand {
  runner::CheckOptions check;
  std::string record_path;
  OutputOptions output;

  [[nodiscard]] int run() const;
};

struct ExplainCommand {
  std::vector<std::string> files;
  OutputOptions output;

  [[nodiscard]] int run() const;
};

}  // namespace gpuwhy::cli
