#pragma once

#include <vector>

#include "client/report/blob_source.h"
#include "client/report/diff_layout.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Each finding's whole diff and message, and its IR before and after the stage in both runs.
absl::StatusOr<std::vector<StyledLine>> DiffReport(const v1::Check& check, BlobSource blobs,
                                                   const DiffLayout& layout);

}  // namespace lockstep::client
