#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// The socket's path, from "unix:PATH" or "unix:///PATH". HOST:PORT is refused: the service runs
// commands, and nothing but a socket's permissions says who may ask it to.
absl::StatusOr<std::string> SocketPathOf(std::string_view address);

}  // namespace lockstep
