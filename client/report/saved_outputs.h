#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Checks, before any work is done, that `folder` could be created and written. Changes nothing.
absl::Status ValidateSaveFolder(const std::string& folder);

using OutputReader = absl::FunctionRef<absl::StatusOr<std::string>(const v1::Output&)>;

// Writes the outputs that a check with `keep_outputs` kept, from one run of each target, below
// `folder`. A command that was checked for targets gets a subfolder for each.
absl::Status SaveOutputs(const v1::Check& check, OutputReader read, const std::string& folder);

}  // namespace lockstep::client
