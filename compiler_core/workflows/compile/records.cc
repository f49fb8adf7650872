#include "compiler_core/workflows/compile/records.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "catalog/catalog.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr uint64_t kLargestScript = 4 << 20;

// A toolchain may put any prefix before a tool's name, as in musl-gcc or llvm-ar.
bool IsCompilersTool(std::string_view name) {
  const Patterns tools = Collect(&Manifest::tools);
  for (; !IsAnyTool(tools, name); name.remove_prefix(name.find('-') + 1)) {
    if (name.find('-') == std::string_view::npos) return false;
  }
  return true;
}

}  // namespace

ToolRole RoleOfProgram(std::string_view path) {
  static constexpr LazyRE2 kShells = {"sh|dash|bash"};
  if (IsCompilersTool(BaseName(path))) return ToolRole::kCompiler;
  return RE2::FullMatch(BaseName(path), *kShells) ? ToolRole::kShell : ToolRole::kOther;
}

std::vector<LookupRecord> ParseLookupLog(std::string_view log) {
  std::vector<LookupRecord> records;
  LookupRecord record{.kind = lookup_log::Kind::kProgram};
  for (const std::string_view bytes : absl::StrSplit(log, '\0', absl::SkipEmpty())) {
    record.kind = static_cast<lookup_log::Kind>(bytes[0]);
    record.text = bytes.substr(1);
    if (record.kind == lookup_log::Kind::kProgram) {
      record.program = record.text;
      record.role = RoleOfProgram(record.program);
    } else {
      records.push_back(record);
    }
  }
  return records;
}

std::string ScriptOf(const LookupRecord& record) {
  if (record.role != ToolRole::kShell) return "";
  if (record.kind == lookup_log::Kind::kStart) return std::string(record.text);
  if (record.kind != lookup_log::Kind::kRead || IsPseudoFile(record.text)) return "";
  const v1::File file = Resolve(record.text, /*follow_last=*/true, [](const v1::File&) {});
  if (file.kind() != v1::File::REGULAR || file.size() > kLargestScript) return "";
  const std::string text = ReadFile(file.path()).value_or("");
  return absl::StrContains(text.substr(0, 80), '\0') ? "" : text;
}

bool IsPseudoFile(std::string_view path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
         (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
}

}  // namespace lockstep::engine
