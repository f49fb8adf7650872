#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// The check under the proto's own field names, default values included. Equal checks give equal
// text.
absl::StatusOr<std::string> JsonReport(const v1::Check& check);

}  // namespace lockstep
