#pragma once

// Reads the log of a traced compile, and knows which of its programs behave as compilers do.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/workflows/compile/lookup_log.h"

namespace lockstep::engine {

// How much can be assumed about a program's use of what it looks at.
enum class ToolRole : uint8_t {
  // A compiler, assembler or linker. It reads variables by name, and looks at an old output only
  // to replace it. It examines a file that it reads only to read it.
  kCompiler,
  // It reads the variables that its scripts name.
  kShell,
  // Nothing is assumed: whatever it could have learned is part of the cache key.
  kOther,
};

ToolRole RoleOfProgram(std::string_view path);

// One record, with views into the log.
struct LookupRecord {
  lookup_log::Kind kind;
  std::string_view text;
  std::string_view program;
  ToolRole role = ToolRole::kOther;
};

std::vector<LookupRecord> ParseLookupLog(std::string_view log);

// The text that a shell may run because of this record: its arguments as it starts, or a text file
// that it reads. Empty for any other record.
std::string ScriptOf(const LookupRecord& record);

// Whether the path is in /proc, /sys or /dev, whose content is no stored file. If that content
// reached an output, the runs would differ.
bool IsPseudoFile(std::string_view path);

}  // namespace lockstep::engine
