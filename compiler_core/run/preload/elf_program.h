#pragma once

// Tells from a program's file whether this library can control the program.

#include <cstdint>
#include <string_view>

namespace lockstep::engine::preload {

enum class ProgramKind : uint8_t {
  kControlled,
  // A sanitizer's shared library has to come before all others, and calls this library's functions
  // before either is ready. So a program with one goes without this library.
  kSanitized,
  // A static program never loads this library. A Go program may load it, but asks the kernel
  // directly for the time, for random numbers and for files.
  kUncontrolled,
};

// For a library's name, or a list of them.
bool NamesSanitizer(std::string_view libraries);

ProgramKind KindOfProgram(long elf_file);

}  // namespace lockstep::engine::preload
