#include "compiler_core/run/supervisor/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

void Report(std::string_view word, std::string_view text) {
  const std::string line = std::string(word).append(" ").append(text).append("\n");
  // A failure means that the engine is gone, so there is nobody to report it to.
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, line.data(), line.size());
}

void Fail(const std::string& action) {
  Report(report::kError, "cannot " + action + ": " + strerror(errno));
  _exit(1);
}

std::string ReadWhole(const std::string& path) {
  std::string content;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return content;
  char buffer[4096];
  for (ssize_t count = 0; (count = read(file, buffer, sizeof buffer)) > 0;) {
    content.append(buffer, count);
  }
  close(file);
  return content;
}

std::vector<int> NumberedEntries(const std::string& folder) {
  std::vector<int> numbers;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return numbers;
  while (const dirent* entry = readdir(listing)) {
    const auto number = static_cast<int>(strtol(entry->d_name, nullptr, 10));
    if (number > 0) numbers.push_back(number);
  }
  closedir(listing);
  return numbers;
}

bool WriteExisting(const char* path, std::string_view text) {
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool whole = write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  close(file);
  return whole;
}

}  // namespace lockstep::engine::supervisor
