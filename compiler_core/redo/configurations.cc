#include "compiler_core/redo/configurations.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/run/build_rules.h"
#include "re2/re2.h"

namespace lockstep::engine::redo {
namespace {

// `index` is a generated file that names all files of the description, relative to `folder`.
bool DescriptionCanVary(const std::string& index, std::string_view folder) {
  // CMake's list has its names in quotes, and ninja's has "$" in front of a space.
  static constexpr LazyRE2 kQuoted = {R"re("([^"\n]*(?:CMakeLists\.txt|\.cmake))")re", RE2::Latin1};
  static constexpr LazyRE2 kEscaped = {
      R"(((?:\$.|[^\s$])*(?:CMakeLists\.txt|\.cmake|meson\.build))[\s:])", RE2::Latin1};
  static constexpr LazyRE2 kCMakesOwn = {R"(/share/cmake[^/]*/(?:Modules|Templates)/|/CMakeFiles/)",
                                         RE2::Latin1};
  static constexpr LazyRE2 kVaries = {
      R"((?i)\(\s*(?:TIMESTAMP|RANDOM)\b|\$ENV\{(?:USER|LOGNAME|HOSTNAME)|\.run\(|\bcommand\s*:|\b(?:execute_process|)"
      R"(exec_program|try_run|site_name|cmake_host_system_information|run_command)\s*\()",
      RE2::Latin1};
  // With several configurations, ninja's manifests share the rule that lists the files.
  const std::string text = ReadFile(index).value_or("") +
                           ReadFile(absl::StrCat(folder, "/CMakeFiles/common.ninja")).value_or("");
  std::set<std::string> files;
  for (std::string_view rest = text, name;
       RE2::FindAndConsume(&rest, IsNinjaManifest(index) ? *kEscaped : *kQuoted, &name);)
    files.insert(AbsolutePath(absl::StrReplaceAll(name, {{"$ ", " "}, {"$:", ":"}}), folder));
  return std::ranges::any_of(files, [](const std::string& file) {
    return !RE2::PartialMatch(file, *kCMakesOwn) &&
           RE2::PartialMatch(ReadFile(file).value_or(""), *kVaries);
  });
}

}  // namespace

std::set<std::string> FindOldConfigurations(const RunRecord& run) {
  std::set<std::string> seen;
  std::set<std::string> found;
  for (const InputUse& use : run.trace.inputs) {
    std::string_view folder = use.path;
    const bool by_ninja = IsNinjaManifest(use.path);
    if (by_ninja) folder = DirectoryName(folder);
    if (!by_ninja && !absl::ConsumeSuffix(&folder, "/CMakeFiles/Makefile.cmake")) continue;
    const std::string stamp =
        by_ninja ? use.path : absl::StrCat(folder, "/CMakeFiles/cmake.check_cache");
    const auto has = [&](const char* name) {
      std::error_code error;
      return std::filesystem::exists(absl::StrCat(folder, name), error);
    };
    if (seen.insert(stamp).second && !run.trace.latest.contains(stamp) && !IsInProbedCache(stamp) &&
        (has("/CMakeCache.txt") || has("/meson-private")) && DescriptionCanVary(use.path, folder))
      found.insert(stamp);
  }
  return found;
}

}  // namespace lockstep::engine::redo
