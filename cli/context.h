#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::server {
struct Engine;
}  // namespace lockstep::server

namespace lockstep::cli {

// All that a command knows of the process around it.
struct Context {
  std::ostream& out;
  std::ostream& err;
  const server::Engine& engine;
  // Absolute. Empty if the working directory has been removed.
  std::string directory;
  // NAME=VALUE.
  std::vector<std::string> environment;
  uint32_t umask = 022;
  // The width of the terminal behind `err`. Zero if there is none.
  int terminal_columns = 0;
  // The same behind `out`.
  int output_columns = 0;
  bool color = false;
  // The descriptor of standard input. Negative if there is none.
  int input = -1;

  // Empty if it is not set.
  std::string Variable(std::string_view name) const {
    for (const std::string& entry : environment) {
      if (entry.starts_with(name) && entry[name.size()] == '=') {
        return entry.substr(name.size() + 1);
      }
    }
    return "";
  }
};

}  // namespace lockstep::cli
