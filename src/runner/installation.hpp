#pragma once

#include <filesystem>
#include <string>

#include "platform/child.hpp"

namespace gpuwhy::runner {

/// One of gpuwhy's own libraries, found from where the program is. Throws std::runtime_error.
std::filesystem::path bundled_library(const char* name);

/// What makes a CUDA program load the collector and report to `socket`.
platform::Environment collector_variables(const std::string& socket);

}  // namespace gpuwhy::runner
