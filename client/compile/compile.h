#pragma once

#include <array>
#include <string>

#include "proto/endpoint.h"

namespace lockstep {

// Calls Compile until it has a result whose assumptions hold on this machine. `compiler` is the
// path of the command's program here, if there is one.
absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler);

// Writes the artifacts, each whole or not at all. Refuses all of a remote compile's if one is no
// file that the request could have written.
absl::Status WriteArtifacts(const Endpoint& server, const v1::CompileRequest& request,
                            const v1::CompileResult& result);

// What the compiler printed: its standard output and its standard error.
absl::StatusOr<std::array<std::string, 2>> ReadMessages(const Endpoint& server,
                                                        const v1::CompileResult& result);

}  // namespace lockstep
