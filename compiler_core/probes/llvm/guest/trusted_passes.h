#pragma once

#include <string_view>

namespace lockstep::llvm_probe {

// Whether this pass has changed nothing when it says that it preserved all analyses. Not every pass
// means that: SCCP reorders use-lists, ADCE drops debug records, and InstCombine, IndVarSimplify
// and InferAlignment make small edits, all without a word.
bool IsTrusted(std::string_view pass);

}  // namespace lockstep::llvm_probe
