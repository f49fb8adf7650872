#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::client {

// The process on whose behalf the client works. Client code takes its streams, directory and
// environment from here, so that a test can run a command inside its own process.
struct Caller {
  std::ostream& out;
  std::ostream& err;
  // The working directory, as an absolute path. Empty if it has been removed.
  std::string directory;
  // Entries of the form NAME=VALUE.
  std::vector<std::string> environment;
  uint32_t umask = 022;
  // The width of the terminal behind `err`. Zero if `err` is not a terminal.
  int terminal_columns = 0;
  // The file descriptor of standard input. Negative if there is none.
  int input = -1;

  // Returns the value of an environment variable, or "" if it is not set.
  std::string Variable(std::string_view name) const {
    for (const std::string& entry : environment) {
      if (entry.starts_with(name) && entry[name.size()] == '=') {
        return entry.substr(name.size() + 1);
      }
    }
    return "";
  }
};

}  // namespace lockstep::client
