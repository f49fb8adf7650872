#pragma once

// Puts the preloaded library into a run's folder, and thereby decides where other libraries lie.
//
// With address randomisation off, the loader maps each library right below the one before, and the
// preloaded one comes first. So a copy that claims more memory for itself moves all the others.

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace lockstep::engine {

// Makes `path` stand for `library`, grown by `extra` bytes. Where the file system does not let
// programs run, the library keeps its size.
absl::Status PlaceLibrary(const std::string& library, const std::string& path, uint64_t extra);

}  // namespace lockstep::engine
