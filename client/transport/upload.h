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
  // The server accepts only one check for each key. If empty, a random key is used.
  std::string retry_key;
  // Where the tree really lies, if not at the request's root.
  std::string folder;
};

// Uploads the parts of the tree that the server lacks, and submits the check. Retries through an
// outage, without the check being accepted twice. Returns the check's id.
absl::StatusOr<int64_t> Submit(const Endpoint& server, v1::CheckRequest request,
                               const FileList& tree, const std::atomic<bool>& interrupted,
                               const SubmitOptions& options = {});

}  // namespace lockstep::client
