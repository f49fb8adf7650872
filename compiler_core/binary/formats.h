#pragma once

#include <optional>
#include <string_view>

#include "compiler_core/binary/part.h"

// Each function splits a file of one format into parts that point into it, and returns nothing for
// any other format. One of the parts lists the others, and so shows what was added, renamed or
// moved.

namespace lockstep::engine::binary {

// Objects, executables, shared libraries, cubins and hsacos.
std::optional<Parts> SplitElf(std::string_view bytes);
std::optional<Parts> SplitArchive(std::string_view bytes);
// Wheels and other zip files, and tar files, compressed or not.
std::optional<Parts> SplitPackage(std::string_view bytes);
std::optional<Parts> SplitBitcode(std::string_view bytes);
// One or more of NVIDIA's fat binaries, end to end.
std::optional<Parts> SplitFatbin(std::string_view bytes);
// One or more of clang's offload bundles, which are HIP's fat binaries.
std::optional<Parts> SplitOffloadBundle(std::string_view bytes);

}  // namespace lockstep::engine::binary
