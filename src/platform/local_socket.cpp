#include "platform/local_socket.hpp"

#include <cstddef>
#include <random>
#include <vector>

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace gpuwhy::platform {
namespace {

/// Calls connect or bind with the abstract address `name`.
template <class Call>
int with_address(Call call, int socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket, reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length));
}

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

/// Anyone on the machine can find an abstract socket.
bool is_trusted(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

}  // namespace

LocalClient::LocalClient(const std::string& name)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)), inode_(inode_of(socket_)) {
  if (socket_ >= 0 && with_address(connect, socket_, name) == 0 && is_trusted(socket_)) return;
  const Descriptor unused(socket_);
  throw_errno("cannot reach gpuwhy");
}

bool LocalClient::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    if (inode_of(socket_) != inode_) return false;
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return true;
}

LocalServer::LocalServer()
    : name_("gpuwhy-" + std::to_string(getpid()) + "-" + std::to_string(std::random_device{}())),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      block_(std::size_t{256} << 10U, '\0') {
  if (!listener_ || with_address(bind, listener_.get(), name_) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw_errno("cannot open a local socket");
  }
}

void LocalServer::admit() {
  Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (client && is_trusted(client.get())) clients_.emplace(admitted_++, std::move(client));
}

bool LocalServer::serve(Seconds patience, const Reader& reader) {
  std::vector<pollfd> watched;
  watched.reserve(clients_.size() + 1);
  for (const auto& [number, client] : clients_) watched.push_back({client.get(), POLLIN, 0});
  watched.push_back({listener_.get(), POLLIN, 0});
  if (poll(watched.data(), watched.size(), static_cast<int>(1e3 * patience.count())) <= 0)
    return false;
  auto state = watched.begin();
  for (auto client = clients_.begin(); client != clients_.end(); ++state) {
    const ssize_t count = state->revents != 0 ? read(state->fd, block_.data(), block_.size()) : -1;
    const bool closed = count == 0 || (count < 0 && state->revents != 0 && errno != EINTR);
    if (count > 0 || closed)
      reader(client->first, {block_.data(), closed ? 0 : static_cast<std::size_t>(count)});
    client = closed ? clients_.erase(client) : std::next(client);
  }
  if (watched.back().revents != 0) admit();
  return true;
}

}  // namespace gpuwhy::platform
