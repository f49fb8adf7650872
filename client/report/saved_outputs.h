#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Says now whether `folder` could be made and written, and changes nothing.
absl::Status ProbeFolder(const std::string& folder);

using OutputReader = absl::FunctionRef<absl::StatusOr<std::string>(const v1::Output&)>;

// Writes the outputs that a check with `keep_outputs` kept, all of them below `folder`. Those of a
// command with targets go into a folder for each.
absl::Status SaveOutputs(const v1::Check& check, OutputReader read, const std::string& folder);

}  // namespace lockstep::client
