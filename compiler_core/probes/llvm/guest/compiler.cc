#include "compiler_core/probes/llvm/guest/compiler.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "compiler_core/probes/llvm/guest/elf_file.h"

namespace lockstep::engine::llvm_probe {
namespace {

constexpr int kPluginVersion = 22;
constexpr int kOldestVersion = 14;

// Each text is in the tool's own main program, and in none of LLVM's libraries.
std::optional<Tool> IdentifyTool(const ElfFile& program) {
  if (program.HasConstant("Valid tools include '-cc1'")) return Tool::kClang;
  if (program.HasConstant(".bc modular optimizer")) return Tool::kOpt;
  if (program.HasConstant("llvm system compiler")) return Tool::kLlc;
  return std::nullopt;
}

}  // namespace

std::optional<Compiler> IdentifyCompiler(const std::string& path) {
  const ElfFile program(path);
  const std::optional<Tool> tool = IdentifyTool(program);
  if (!tool) return std::nullopt;
  Compiler compiler = {.tool = *tool, .library = path};
  for (const std::string_view library : program.DynamicStrings(DT_NEEDED)) {
    // libLLVM-14.so.1 or libLLVM.so.22.1.
    const size_t digit = library.find_first_of("123456789");
    if (!library.starts_with("libLLVM") || digit == std::string::npos) continue;
    std::from_chars(library.data() + digit, library.data() + library.size(), compiler.version);
    compiler.library = FindLibrary(library, program, path);
    break;
  }
  return compiler;
}

bool CanLoadPlugin(const Compiler& compiler, const std::string& plugin) {
  // LD_PRELOAD has no way to quote its separators.
  if (compiler.version != kPluginVersion || plugin.find_first_of(": ") != std::string::npos) {
    return false;
  }
  const ElfFile library(compiler.library);
  const ElfFile guest(plugin);
  return guest.valid() && std::ranges::all_of(guest.Imports(), [&](std::string_view symbol) {
           return !symbol.starts_with("_Z") || library.Exports(symbol);
         });
}

bool CanDump(const Compiler& compiler) {
  if (compiler.version != 0) return compiler.version >= kOldestVersion;
  return ElfFile(compiler.library).HasConstant("filter-passes");
}

}  // namespace lockstep::engine::llvm_probe
