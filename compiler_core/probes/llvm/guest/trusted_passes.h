#pragma once

#include <string_view>

namespace lockstep::engine::llvm_probe {

// Whether the IR must be hashed again after this pass. It is not enough that the pass claims to
// preserve all analyses. SCCP reorders use-lists, ADCE drops debug records, and InstCombine,
// IndVarSimplify and InferAlignment make small edits, all while making that claim.
bool MayHaveChanged(std::string_view pass, bool preserved_all);

}  // namespace lockstep::engine::llvm_probe
