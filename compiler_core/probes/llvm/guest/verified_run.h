#pragma once

#include "compiler_core/probes/llvm/guest/command_line.h"
#include "compiler_core/probes/tap/tap.h"

namespace lockstep::engine::llvm_probe {

bool CanVerifyEach(const Compiler& compiler, const CommandLine& command);

// Runs the compiler with the verifier after every pass, and records the pass that it stops at. In a
// run that captures, also the module that went in. If it dies in the code generator, records the
// function, and a run that is told that function finds the pass there.
[[noreturn]] void RunVerifyingEach(const TapCall& call, const Compiler& compiler,
                                   const CommandLine& command);

}  // namespace lockstep::engine::llvm_probe
