#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "client/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep {

// Writes the stage digests of the first run that has any, and marks with "!" each stage where
// another run differs. Runs are numbered from 0, as in a finding's `witnesses`.
absl::Status WriteStageReport(const v1::Check& check, BlobSource blobs, std::ostream& out);

}  // namespace lockstep
