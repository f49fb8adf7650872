#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>

namespace lockstep {

// Appends the rest of `fd` to `content`. On failure, returns false with errno set. That is EFBIG if
// `content` has grown past `most` bytes.
inline bool ReadAtMost(int fd, size_t most, std::string& content) {
  char buffer[1 << 16];
  while (content.size() <= most) {
    const ssize_t count = read(fd, buffer, sizeof buffer);
    if (count == 0) return true;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.append(buffer, count);
  }
  errno = EFBIG;
  return false;
}

}  // namespace lockstep
