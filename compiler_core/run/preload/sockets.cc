// Logs the addresses that a run's processes listen on and connect to.
//
// A connection to an address on which no process of the run listens goes to a daemon or to another
// machine, which may do the command's work unseen. And if a run binds a fixed port, no other run
// can go at the same time.

#include "compiler_core/run/preload/sockets.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/paths.h"

namespace lockstep::engine::preload {
namespace {

using wire::Event;

struct Address {
  Address(const sockaddr* address, socklen_t size) {
    if (address == nullptr || size <= sizeof address->sa_family) return;
    char text[INET6_ADDRSTRLEN] = "";
    if (address->sa_family == AF_INET) {
      const auto* inet = reinterpret_cast<const sockaddr_in*>(address);
      name << inet_ntop(AF_INET, &inet->sin_addr, text, sizeof text);
      port = ntohs(inet->sin_port);
    } else if (address->sa_family == AF_INET6) {
      const auto* inet = reinterpret_cast<const sockaddr_in6*>(address);
      name << inet_ntop(AF_INET6, &inet->sin6_addr, text, sizeof text);
      port = ntohs(inet->sin6_port);
    } else if (address->sa_family == AF_UNIX) {
      const char* path = reinterpret_cast<const sockaddr_un*>(address)->sun_path;
      size_t room = std::min<size_t>(size, sizeof(sockaddr_un)) - offsetof(sockaddr_un, sun_path);
      if (path[0] == '\0') {
        name << "@";
        ++path;
        --room;
      }
      name << std::string_view(path, strnlen(path, room));
    }
  }

  bool known() const { return !name.view().empty(); }
  bool is_local_machine() const {
    return port == 0 || name.view().starts_with("127.") ||
           IsListed(name.view(), "::1 :: 0.0.0.0 ::ffff:127.0.0.1");
  }

  // An IP address, a socket's path, or "@" and an abstract name. Empty for other families.
  PathBuffer name;
  uint16_t port = 0;
};

// Returns `call(address, size)`, after translating the path of a Unix socket with GuardedPath.
template <typename Call>
int WithGuardedPath(const sockaddr* address, socklen_t size, bool follow, Call call) {
  const Address given(address, size);
  if (!given.known() || address->sa_family != AF_UNIX || given.name.view().starts_with('@'))
    return call(address, size);
  const GuardedPath guarded(given.name.c_str(), AT_FDCWD, follow);
  sockaddr_un turned{.sun_family = AF_UNIX};
  const std::string_view path = guarded.c_str();
  if (path == given.name.view() || path.size() >= sizeof turned.sun_path)
    return guarded.Checked(call(address, size));
  path.copy(turned.sun_path, path.size());
  return guarded.Checked(call(reinterpret_cast<const sockaddr*>(&turned), sizeof turned));
}

bool IsDatagram(int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  return Raw(SYS_getsockopt, socket, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_DGRAM;
}

}  // namespace

void NoteBinding(const sockaddr* address, socklen_t size, int error) {
  if (error != 0 && error != EADDRINUSE) return;
  const Address wanted(address, size);
  // An abstract name that ends in the process's id is its own, unless it turns out to be taken.
  PathBuffer own;
  own << "-" << static_cast<uint64_t>(RealProcessId());
  const bool is_own = error == 0 && wanted.name.view().ends_with(own.view());
  if (wanted.port != 0 || (wanted.name.view().starts_with('@') && !is_own))
    Log(Event::kBind, {wanted.port}, {wanted.name.view()});
}

void NoteListening(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (Raw(SYS_getsockname, socket, &storage, &size) != 0) return;
  const Address own(reinterpret_cast<sockaddr*>(&storage), size);
  if (own.known()) Log(Event::kListen, {own.port}, {own.name.view()});
}

void NoteConnection(int socket, const sockaddr* address, socklen_t size, int error) {
  if ((error != 0 && error != EINPROGRESS) || IsDatagram(socket)) return;
  const Address peer(address, size);
  // A non-blocking connection to this machine has already succeeded or failed when connect returns,
  // so getpeername can tell which.
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;
  const bool refused = error != 0 && peer.is_local_machine() &&
                       Raw(SYS_getpeername, socket, &storage, &length) == -ENOTCONN;
  if (peer.known() && !refused) Log(Event::kConnect, {peer.port}, {peer.name.view()});
}

HOOK(int, bind, int socket, const sockaddr* address, socklen_t size) {
  const int result =
      WithGuardedPath(address, size, /*follow=*/false, [&](const sockaddr* to, socklen_t length) {
        return static_cast<int>(WithErrno(Raw(SYS_bind, socket, to, length)));
      });
  const ErrnoKeeper keeper;
  NoteBinding(address, size, result == 0 ? 0 : errno);
  return result;
}

HOOK(int, listen, int socket, int backlog) {
  const long result = Raw(SYS_listen, socket, backlog);
  if (result == 0) NoteListening(socket);
  return static_cast<int>(WithErrno(result));
}

HOOK(int, connect, int socket, const sockaddr* address, socklen_t size) {
  if (const Address peer(address, size);
      Shared().offline != 0 && !peer.is_local_machine() && !IsDatagram(socket)) {
    Log(Event::kConnect, {peer.port}, {peer.name.view()});
    return static_cast<int>(WithErrno(-ENETUNREACH));
  }
  const int result = WithGuardedPath(
      address, size, /*follow=*/true,
      [&](const sockaddr* to, socklen_t length) { return NEXT(connect)(socket, to, length); });
  const ErrnoKeeper keeper;
  NoteConnection(socket, address, size, result == 0 ? 0 : errno);
  return result;
}

}  // namespace lockstep::engine::preload
