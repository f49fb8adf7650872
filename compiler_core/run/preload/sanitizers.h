#pragma once

#include <string_view>

// A sanitizer's shared library has to come before all others, and calls this library's functions
// before either is ready. So a program with one goes without this library, as a static one does.

namespace lockstep::preload {

// For a library's name, or a list of them.
bool NamesSanitizer(std::string_view libraries);

bool NeedsSanitizer(long elf_file);

}  // namespace lockstep::preload
