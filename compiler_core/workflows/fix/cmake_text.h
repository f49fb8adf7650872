#pragma once

// Remedies as CMake code. The code goes into the top CMakeLists.txt, after the languages have been
// enabled and before any target, so that all targets and folders inherit it.

#include <string>
#include <string_view>

#include "compiler_core/workflows/fix/builds.h"

namespace lockstep::engine::fix {

// Whole lines, or "" if the remedy has no form in CMake. `is_whole_tree` says that the top
// project's folder is the tree.
std::string CMakeCodeFor(const BuildRemedy& remedy, bool is_whole_tree);

// The offset of the line after the last `project` or `enable_language`, and after any block that
// this command is in. Zero if the file has no project.
size_t EndOfPreamble(std::string_view text);

// Adds the code under one heading, after any that was added before. Empty if `code` is.
std::string WithCMakeCode(std::string text, const std::string& code);

}  // namespace lockstep::engine::fix
