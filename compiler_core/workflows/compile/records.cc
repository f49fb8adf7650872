#include "compiler_core/workflows/compile/records.h"

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "re2/re2.h"

namespace lockstep {

ToolRole RoleOfProgram(std::string_view path) {
  // With a target before the name and a version after it, as in x86_64-linux-gnu-gcc-12.
  static constexpr LazyRE2 kCompilers = {
      R"((?:.+-)?(?:gcc|g\+\+|cc|c\+\+|cpp|gfortran|cc1|cc1plus|cc1obj|f951|lto1|lto-wrapper|)"
      R"(collect2|as|ld|ld\.\w+|lld|mold|ar|ranlib|objcopy|strip|clang|clang\+\+|flang|flang-new|)"
      R"(clang-offload-\w+|clang-\w+-wrapper|llc|opt|llvm-link|nvcc|cicc|ptxas|cudafe\+\+|)"
      R"(fatbinary|nvlink|bin2c)(?:-[\d.]+)?)"};
  static constexpr LazyRE2 kShells = {"sh|dash|bash"};
  if (RE2::FullMatch(BaseName(path), *kCompilers)) return ToolRole::kCompiler;
  return RE2::FullMatch(BaseName(path), *kShells) ? ToolRole::kShell : ToolRole::kOther;
}

std::vector<LookupRecord> ParseLookupLog(std::string_view log) {
  std::vector<LookupRecord> records;
  LookupRecord record{};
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

bool IsPseudoFile(std::string_view path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
         (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
}

}  // namespace lockstep
