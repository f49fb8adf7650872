#pragma once

// Works out which variables a compile's result depends on.
//
// Most of a client's variables are not sent to a server, and a few are left out of the local cache
// key. Both are right only if the compile did not read them. A program's calls of getenv are in the
// log. A shell has no need of getenv, so every word of its scripts counts as a name that it read.
// Any other program that can walk the environment, such as Python or a static program, counts as
// having read all of it.

#include <span>

#include "compiler_core/workflows/compile/records.h"
#include "proto/compile.pb.h"

namespace lockstep::engine {

// Sets `variables`, `reads_all_variables` and `asks_about_machine`.
void AddVariableUse(std::span<const LookupRecord> records, const v1::CompileRequest& request,
                    v1::CompileResult& result);

}  // namespace lockstep::engine
