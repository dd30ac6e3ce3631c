#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "platform/clock.hpp"
#include "platform/descriptor.hpp"

namespace gpuwhy::platform {

/// Lines of text to and from another process. Every wait ends at a deadline or an interruption.
class Channel {
 public:
  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  /// False if the other side is gone or the deadline passed.
  bool send(std::string_view line, Clock::time_point deadline = Clock::time_point::max());

  /// Nothing if the other side is gone or the deadline passed.
  std::optional<std::string> receive(Clock::time_point deadline = Clock::time_point::max());

 private:
  [[nodiscard]] bool await(short event, Clock::time_point deadline) const;

  Descriptor socket_;
  std::string unread_;
};

}  // namespace gpuwhy::platform
