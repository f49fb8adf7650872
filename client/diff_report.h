#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "client/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep {

// Writes each finding's whole diff and message, and its IR before and after the stage in both runs.
absl::Status WriteDiffReport(const v1::Check& check, BlobSource blobs, std::ostream& out);

}  // namespace lockstep
