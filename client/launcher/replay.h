#pragma once

// Replays a compile: makes the changes to this machine's files that it made in its private view.

#include <string>

#include "proto/endpoint.h"

namespace lockstep::client {

// Returns why writing the artifacts and printing the messages would not be the same as running the
// compiler, as a clause that can follow "since". Returns "" if it would be the same.
std::string WhyNotReplayable(const v1::CompileRequest& request, const v1::CompileResult& result);

// Repeats the deletions, and writes the folders, links and files, each whole or not at all. Nothing
// is changed before all content has arrived. Refuses all of a remote compile's artifacts if the
// request could not have written one of them.
absl::Status WriteArtifacts(const Endpoint& server, const v1::CompileRequest& request,
                            const v1::CompileResult& result);

// The content of an artifact, or of one of the streams on which the compiler printed.
absl::StatusOr<std::string> ReadWhole(const Endpoint& server, const v1::File& file);

}  // namespace lockstep::client
