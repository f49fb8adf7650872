#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lockstep::engine::llvm_probe {

enum class Tool : uint8_t { kOpt, kLlc, kClang };

// What a program's file says about it.
struct Compiler {
  Tool tool;
  // LLVM's major version. Zero if LLVM is linked statically.
  int version = 0;
  // The file that holds LLVM: libLLVM, or the program itself. Empty if it was not found.
  std::string library;
};

// Recognises opt, llc and clang by content, under any name and without running them.
std::optional<Compiler> IdentifyCompiler(const std::string& path);

// Whether the compiler's libLLVM is the plugin's version and has every symbol that it needs. A
// build with another ABI fails this, since LLVM names a symbol after its ABI.
bool CanLoadPlugin(const Compiler& compiler, const std::string& plugin);

// Whether the compiler knows the options that make it dump its IR.
bool CanDump(const Compiler& compiler);

}  // namespace lockstep::engine::llvm_probe
