#pragma once

#include <exception>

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

}  // namespace gpuwhy::platform
