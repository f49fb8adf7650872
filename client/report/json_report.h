#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// The message under the proto's own field names, default values included. Equal ones give equal
// text.
absl::StatusOr<std::string> JsonReport(const google::protobuf::Message& message);

}  // namespace lockstep::client
