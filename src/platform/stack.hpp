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

struct PythonFrame {
  std::string file, line, function;
};

/// The calling thread's, innermost first. Empty if it runs no Python, or one that does not offer
/// them.
std::vector<PythonFrame> python_stack();

}  // namespace gpuwhy::platform
