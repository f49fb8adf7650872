#pragma once

#include "compiler_core/probes/llvm/guest/recorder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PassInstrumentation.h"

namespace lockstep::engine::llvm_probe {

// Reports the passes of the new pass manager, which runs the middle end, to `recorder`.
void ObservePasses(llvm::PassInstrumentationCallbacks& callbacks, Recorder& recorder);

// Reports the passes of a legacy pass manager, which runs code generation. Call it once all passes
// have been added, just before they run.
void ObserveLegacyPasses(llvm::legacy::PassManager& manager, Recorder& recorder);

}  // namespace lockstep::engine::llvm_probe
