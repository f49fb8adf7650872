#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace lockstep::client {

// Gives the content of the blob with this id.
using BlobSource = absl::FunctionRef<absl::StatusOr<std::string>(std::string_view id)>;

}  // namespace lockstep::client
