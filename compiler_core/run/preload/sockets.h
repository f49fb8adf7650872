#pragma once

#include <sys/socket.h>

namespace lockstep::engine::preload {

// These log a call of bind, listen or connect. `error` is its errno, or zero.
void NoteBinding(const sockaddr* address, socklen_t size, int error);
void NoteListening(int socket);
void NoteConnection(int socket, const sockaddr* address, socklen_t size, int error);

}  // namespace lockstep::engine::preload
