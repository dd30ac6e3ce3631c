#pragma once

#include <csignal>
#include <exception>
#include <optional>

namespace gpuwhy::platform {

class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

/// While it lives, SIGINT, SIGTERM and SIGHUP only raise a flag, so that destructors can stop
/// children and files get finished. The signal then ends the process, as shells expect.
class DeferredInterruption {
 public:
  DeferredInterruption();
  DeferredInterruption(const DeferredInterruption&) = delete;
  DeferredInterruption& operator=(const DeferredInterruption&) = delete;
  ~DeferredInterruption();
};

void throw_if_interrupted();

/// Holds SIGINT and SIGTERM back from its making on, also in threads that start later.
class StopSignals {
 public:
  StopSignals();
  /// Sleeps until one has come, or for that long.
  void wait(std::optional<double> seconds) const;

 private:
  sigset_t signals_{};
};

}  // namespace gpuwhy::platform
