#pragma once

// Finds the pass that made the IR invalid, when a compile has failed. The engine reruns the compile
// with Directives::verify, in up to three ways:
// - With the verifier after every pass of the optimiser. The pass at which it stops is recorded. If
//   the compile dies in the code generator instead, the function is recorded.
// - With Directives::capture as well, to record the module that went into that pass.
// - With that function's name, to find the pass in the code generator: see codegen_reader.h.
//
// The results go into the stage file, as the records that wire::kBrokenBy describes.

#include "compiler_core/probes/llvm/guest/command_line.h"
#include "compiler_core/probes/tap/tap.h"

namespace lockstep::engine::llvm_probe {

bool CanVerifyEach(const Compiler& compiler, const CommandLine& command);

// Runs the compiler in the way that the directives ask for, and exits as the compiler did.
[[noreturn]] void RunVerifyingEach(const TapCall& call, const Compiler& compiler,
                                   const CommandLine& command);

}  // namespace lockstep::engine::llvm_probe
