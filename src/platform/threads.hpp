#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace gpuwhy::platform {

/// Sleeps until woken, unless `word` has already changed. May return early.
void sleep_while_equal(const std::atomic<std::uint32_t>& word, std::uint32_t value) noexcept;

/// Wakes up to `count` sleepers, which std::atomic cannot do in one system call.
void wake_sleepers(const std::atomic<std::uint32_t>& word, unsigned count) noexcept;

/// Starts a thread that never receives the signals meant for the program that hosts it.
std::thread start_background_thread(const char* name, std::function<void()> body);

std::uint32_t thread_id() noexcept;

/// One per spin-wait. Brief waits stay on the CPU; longer ones let other threads have it.
class Backoff {
 public:
  void pause() noexcept;

 private:
  unsigned spins_ = 0;
};

/// Whether this process was forked, without exec, since the object was made.
class ForkWatch {
 public:
  ForkWatch() noexcept;
  [[nodiscard]] bool forked() const noexcept;

 private:
  unsigned generation_;
};

}  // namespace gpuwhy::platform
