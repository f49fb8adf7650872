#pragma once

#include "compiler_core/probes/llvm/guest/digest.h"
#include "llvm/IR/Metadata.h"

namespace lockstep::engine::llvm_probe {

// Adds all of a metadata node that is not an operand: its kind, and the numbers and flags that
// debug information keeps in fields.
void AddFields(const llvm::MDNode& node, Digest& digest);

}  // namespace lockstep::engine::llvm_probe
