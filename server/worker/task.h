#pragma once

#include <string>
#include <vector>

#include "server/engine.h"

namespace lockstep::server {

// `lockstep task`: the part of a worker that runs inside the sandbox, so that all code that parses
// untrusted files and traces runs there too. It reads a Task from standard input and writes
// TaskOutput messages to standard output, each prefixed with its size. Closing standard input
// cancels the task.
absl::Status RunTask(const Engine& engine, const std::vector<std::string>& environment);

}  // namespace lockstep::server
