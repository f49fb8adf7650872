#pragma once

#include <string>
#include <vector>

#include "compiler_core/probes/llvm/guest/compiler.h"

namespace lockstep::engine::llvm_probe {

// Makes llc or clang compile for `target`, unless the arguments name a processor themselves.
void AddTargetFlags(const Compiler& compiler, const std::string& target,
                    std::vector<std::string>& arguments);

}  // namespace lockstep::engine::llvm_probe
