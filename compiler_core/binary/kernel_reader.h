#pragma once

#include <string_view>

#include "proto/check.pb.h"

namespace lockstep::engine::binary {

// Fills in `architectures` and `kernels`, and `summary` if a tool is missing that would read them.
// Looks for nvdisasm and ptxas on PATH. May abort on a malformed file.
v1::Target FindKernels(std::string_view bytes);

}  // namespace lockstep::engine::binary
