#pragma once

#include <atomic>

#include "compiler_core/compile.h"

namespace lockstep {

// Compile, with the secrets masked in the check and in all content that goes to `sink`.
//
// The user has to get the compiler's real files and messages. So if one of those holds a secret,
// the result says that it cannot be replayed or cached, and the client runs the compiler itself.
// A client that has no compiler cannot do that, and for it no content is masked.
absl::StatusOr<Compiled> CompileWithoutSecrets(const v1::CompileRequest& request, CheckSink& sink,
                                               const std::atomic<bool>& cancelled);

}  // namespace lockstep
