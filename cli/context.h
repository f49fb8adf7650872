#pragma once

#include <utility>

#include "client/caller.h"

namespace lockstep::server {
struct Engine;
}  // namespace lockstep::server

namespace lockstep::cli {

// Everything that a command knows about the process around it.
struct Context : client::Caller {
  Context(std::ostream& out, std::ostream& err, const server::Engine& engine, std::string directory,
          std::vector<std::string> environment, uint32_t umask, int terminal_columns = 0,
          int output_columns = 0, bool color = false)
      : Caller{out, err, std::move(directory), std::move(environment), umask, terminal_columns},
        engine(engine),
        output_columns(output_columns),
        color(color) {}

  const server::Engine& engine;
  // The width of the terminal behind `out`. Zero if `out` is not a terminal.
  int output_columns;
  // Whether to colour what is printed to `out`.
  bool color;
};

}  // namespace lockstep::cli
