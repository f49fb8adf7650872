#pragma once

// Remedies in shell scripts and makefiles. A call is a simple command whose first word is the
// program, or a variable that holds it. Flags go at its end, before any redirection. Both functions
// return "" if they find no place for the remedy.

#include <string>

#include "compiler_core/workflows/fix/builds.h"

namespace lockstep::engine::fix {

// `tree` is the text that stands for the tree.
std::string ScriptWith(const std::string& script, const v1::Change& change,
                       const std::string& tree);

// In the way kSettings, flags go into a variable such as CFLAGS, if each of the calls has that.
std::string MakefileWith(const std::string& makefile, const BuildRemedy& remedy,
                         const std::string& tree);

}  // namespace lockstep::engine::fix
