#pragma once

#include "compiler_core/probes/llvm/guest/digest.h"
#include "llvm/IR/Metadata.h"

namespace lockstep::engine::llvm_probe {

// Adds everything in a metadata node except its operands to the digest: its kind, and the numbers
// and flags that debug information keeps in fields, such as line numbers.
void AddFields(const llvm::MDNode& node, Digest& digest);

}  // namespace lockstep::engine::llvm_probe
