#pragma once

#include <atomic>
#include <span>
#include <string>

#include "client/transport/client.h"
#include "proto/files.h"

namespace lockstep::client {

// Sends those chunks of the files that are `missing`, one at a time.
absl::Status SendChunks(const Endpoint& server, const FileList& files,
                        std::span<const std::string> missing, const std::atomic<bool>& interrupted);

struct SubmitOptions {
  // Empty: a fresh one.
  std::string retry_key;
  // Where the tree really lies, if not at the request's root.
  std::string folder;
};

// Sends what the server lacks of the tree, and has it accept the check once. Returns its id.
absl::StatusOr<int64_t> Submit(const Endpoint& server, v1::CheckRequest request,
                               const FileList& tree, const std::atomic<bool>& interrupted,
                               const SubmitOptions& options = {});

}  // namespace lockstep::client
