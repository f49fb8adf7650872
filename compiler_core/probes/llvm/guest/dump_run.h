#pragma once

#include <cstdint>

#include "compiler_core/probes/llvm/guest/command_line.h"
#include "compiler_core/probes/llvm/guest/compiler.h"
#include "compiler_core/probes/tap/tap.h"

namespace lockstep::engine::llvm_probe {

// The run's budget for dumps is kept in this file of its folder, as a count of bytes spent.
inline constexpr char kDumpBudgetFile[] = "llvm-dump-bytes";
inline constexpr uint64_t kDumpBudget = 8 << 20;

// Runs the compiler with IR dumps, writes its trace, and ends as the compiler did. A compilation
// that cannot be traced, or not within the budget, runs as it is and leaves an empty trace.
[[noreturn]] void RunWithDumps(const TapCall& call, const Compiler& compiler,
                               const CommandLine& command);

}  // namespace lockstep::engine::llvm_probe
