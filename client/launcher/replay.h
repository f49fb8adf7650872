#pragma once

// Does to this machine's files what a compile did in its private view.

#include <array>
#include <string>

#include "proto/endpoint.h"

namespace lockstep::client {

// Why writing the artifacts and printing the messages would give other than running the compiler
// does, as a clause. Empty if it would give the same.
std::string WhyNotReplayable(const v1::CompileRequest& request, const v1::CompileResult& result);

// Repeats the deletions, and writes the folders, links and files, each whole or not at all. Nothing
// is changed before all content has arrived. Refuses all of a remote compile's artifacts if the
// request could not have written one of them.
absl::Status WriteArtifacts(const Endpoint& server, const v1::CompileRequest& request,
                            const v1::CompileResult& result);

// What the compiler printed: its standard output and its standard error.
absl::StatusOr<std::array<std::string, 2>> ReadMessages(const Endpoint& server,
                                                        const v1::CompileResult& result);

}  // namespace lockstep::client
