#pragma once

#include <string_view>

namespace lockstep::engine::llvm_probe {

// Whether IR must be hashed again after this pass. That it preserved all analyses is not enough:
// SCCP reorders use-lists, ADCE drops debug records, and InstCombine, IndVarSimplify and
// InferAlignment make small edits, all without a word.
bool MayHaveChanged(std::string_view pass, bool preserved_all);

}  // namespace lockstep::engine::llvm_probe
