#pragma once

#include <cstddef>
#include <memory>

#include "compiler_core/binary/object_reader.h"
#include "compiler_core/binary/part.h"

namespace lockstep::engine::binary {

// A part for each function in the executable sections of `file`, and one for their order.
Parts SplitCode(const std::shared_ptr<const ElfFile>& file);

}  // namespace lockstep::engine::binary
