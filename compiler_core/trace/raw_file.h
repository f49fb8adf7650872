#pragma once

// Files by raw system calls, so that the run does not count them among the compiler's.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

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

// The words of a file in which each ends in a NUL. None if there is no such file.
inline std::vector<std::string> ReadWords(const std::string& path) {
  std::vector<std::string> words;
  const std::string content = ReadRaw(path).value_or("");
  for (size_t at = 0; at < content.size(); at += words.back().size() + 1)
    words.emplace_back(content.c_str() + at);
  return words;
}

// Adds a row to a table that all processes of the run share. One write keeps it whole.
inline void AppendRow(const std::string& path, const std::string& row) {
  const int file = OpenRaw(path, O_WRONLY | O_CREAT | O_APPEND);
  if (file < 0) return;
  const std::string line = row + "\n";
  [[maybe_unused]] const ssize_t count = write(file, line.data(), line.size());
  close(file);
}

}  // namespace lockstep
