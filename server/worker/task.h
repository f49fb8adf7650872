#pragma once

#include <string>
#include <vector>

#include "server/engine.h"

namespace lockstep::server {

// `lockstep task`: the part of a worker that runs inside the sandbox, so that all which reads a
// stranger's files and traces is in there too. Takes a Task on standard input, whose end cancels
// it, and writes TaskOutput to standard output. Each message comes after its size.
absl::Status RunTask(const Engine& engine, const std::vector<std::string>& environment);

}  // namespace lockstep::server
