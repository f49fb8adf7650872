#pragma once

#include <span>
#include <string>

#include "proto/endpoint.h"

namespace lockstep::client {

// Calls Compile until it has a result whose assumptions hold on this machine. `compiler` is the
// path of the command's program here, if there is one. `environment` is what the
// compiler would get here.
absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler,
                                                 std::span<const std::string> environment);

}  // namespace lockstep::client
