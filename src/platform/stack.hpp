#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// A process's view of its own code.
namespace gpuwhy::platform {

std::vector<std::filesystem::path> loaded_modules();

struct Frame {
  std::string module;
  /// The address of the call, as the module's file has it.
  std::uintptr_t offset = 0;
};

/// Innermost first.
std::vector<Frame> native_stack();

/// Such as "train.py:42 (step)": the calling thread's innermost Python frame outside installed
/// packages. Empty if it runs no Python, or a Python that does not offer this.
std::string python_caller();

}  // namespace gpuwhy::platform
