#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "platform/clock.hpp"
#include "platform/descriptor.hpp"

// Byte streams between processes of this machine. The sockets are abstract, so they need no disk
// and leave nothing behind.
namespace gpuwhy::platform {

/// Lives inside a user's process, which may close descriptors that it does not own.
class LocalClient {
 public:
  /// Throws std::system_error.
  explicit LocalClient(const std::string& name);

  /// False if the server has gone or the descriptor is no longer this socket.
  [[nodiscard]] bool send(std::string_view bytes) const;

 private:
  int socket_;
  std::uint64_t inode_ = 0;
};

/// Takes connections from this user's processes and root's.
class LocalServer {
 public:
  /// Given a client's number and its next bytes, which are empty once it has closed.
  using Reader = std::function<void(int client, std::string_view bytes)>;

  /// Throws std::system_error.
  LocalServer();

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Handles what has arrived, waiting up to `patience` for it. False if nothing did.
  bool serve(Seconds patience, const Reader& reader);

 private:
  void admit();

  std::string name_;
  Descriptor listener_;
  std::map<int, Descriptor> clients_;
  int admitted_ = 0;
  std::string block_;
};

}  // namespace gpuwhy::platform
