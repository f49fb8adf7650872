#pragma once

// Tells a kernel's floating-point modes from its instructions.

#include <span>
#include <string>

#include "compiler_core/binary/disassembler.h"
#include "proto/check.pb.h"

namespace lockstep::engine::binary {

// `helpers` names the routines of ptxas that the code calls. Their own code is left out.
void ReadSassNumerics(std::span<const Instruction> code, std::span<const std::string> helpers,
                      v1::Kernel& kernel);

void ReadAmdNumerics(std::span<const Instruction> code, bool flushes, v1::Kernel& kernel);

}  // namespace lockstep::engine::binary
