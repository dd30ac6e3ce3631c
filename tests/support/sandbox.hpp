#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gpuwhy::test {

using Variables = std::map<std::string, std::string>;

struct Outcome {
  int status = -1;  ///< Negative: the signal that ended it.
  std::string out, err;
};

std::string read_file(const std::filesystem::path& path);

/// A temporary folder in which to keep files and run programs.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::string path(const std::string& name = "") const { return folder_ / name; }
  [[nodiscard]] std::string read(const std::string& name) const { return read_file(path(name)); }
  void write(const std::string& name, const std::string& text) const;
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const;

  /// Starts a program here, in a process group of its own, with `variables` as its environment.
  [[nodiscard]] int start(const std::vector<std::string>& command) const;
  [[nodiscard]] Outcome finish(int process) const;
  [[nodiscard]] Outcome run(const std::vector<std::string>& command) const {
    return finish(start(command));
  }

  /// Runs a line of shell, in which $GPUWHY is the program.
  [[nodiscard]] Outcome shell(const std::string& line) const {
    return run({"/bin/sh", "-c", line});
  }

  Variables variables;

 private:
  std::filesystem::path folder_;
};

}  // namespace gpuwhy::test
