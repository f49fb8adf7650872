#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep {

// Says now whether `folder` could be made and written, and changes nothing.
absl::Status ProbeFolder(const std::string& folder);

// Writes the outputs that a check with `keep_outputs` kept, all of them below `folder`. Those of a
// command with targets go into a folder for each.
absl::Status SaveOutputs(const v1::Check& check, BlobSource blobs, const std::string& folder);

}  // namespace lockstep
