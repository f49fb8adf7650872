#pragma once

// File access for guest code. These functions open files by raw system calls, which the preloaded
// library does not intercept, so the trace does not list Lockstep's own files among the compiler's.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <string>

namespace lockstep::engine {

inline int OpenRaw(const std::string& path, int flags) {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, 0666));
}

inline std::optional<std::string> ReadRaw(const std::string& path) {
  const int file = OpenRaw(path, O_RDONLY);
  if (file < 0) return std::nullopt;
  std::string content;
  char buffer[16384];
  for (ssize_t count = 0; (count = read(file, buffer, sizeof buffer)) > 0;) {
    content.append(buffer, count);
  }
  close(file);
  return content;
}

}  // namespace lockstep::engine
