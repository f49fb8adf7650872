#pragma once

// Tells from a program's file whether this library can control the program.

#include <cstdint>
#include <string_view>

namespace lockstep::engine::preload {

enum class ProgramKind : uint8_t {
  kControlled,
  // The dynamic loader, run as a program. It loads this library for the program that it starts.
  kLoader,
  // A sanitizer's shared runtime must be loaded before all other libraries, and would call this
  // library's hooks before either is ready. So such a program runs without this library.
  kSanitized,
  // A static program never loads this library. A Go program may load it, but asks the kernel
  // directly for the time, for random numbers and for files. Both need a follower (follower.h).
  kStatic,
  kGo,
  // A program for another kind of processor, such as one with 32 bits.
  kForeign,
};

constexpr bool LoadsThisLibrary(ProgramKind kind) {
  return kind == ProgramKind::kControlled || kind == ProgramKind::kLoader;
}

// Whether a library's name, or a list of such names, includes a sanitizer's runtime.
bool NamesSanitizer(std::string_view libraries);

ProgramKind KindOfProgram(long elf_file);

}  // namespace lockstep::engine::preload
