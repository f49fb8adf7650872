#pragma once

// Prints a subject for a person to compare between two runs. Two texts should differ whenever the
// digests do. So these functions add what a digest covers and LLVM's printer leaves out or prints
// elsewhere: use-list order, the attributes of calls, and metadata.

#include <string>

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"

namespace lockstep::engine::llvm_probe {

std::string FunctionText(const llvm::Function& function);
std::string MachineFunctionText(const llvm::MachineFunction& function);
// The globals, and one line for each function.
std::string ModuleText(const llvm::Module& module);

}  // namespace lockstep::engine::llvm_probe
