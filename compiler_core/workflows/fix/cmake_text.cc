#include "compiler_core/workflows/fix/cmake_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace lockstep::engine::fix {
namespace {

constexpr char kHeading[] = "# These settings make the build reproducible.";

// For the inside of a quoted argument.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"$", "\\$"}, {";", "\\;"}});
}

std::string CodeForVariable(const BuildRemedy& remedy, const std::string& language) {
  const std::string& variable = remedy.change.variables(0);
  const size_t equals = variable.find('=');
  if (remedy.tool == "cmake")
    return absl::StrCat("set(ENV{", variable.substr(0, equals), "} \"",
                        Escaped(variable.substr(equals + 1)), "\")\n");
  if (language.empty()) return "";
  return absl::StrCat("list(PREPEND CMAKE_", language,
                      "_COMPILER_LAUNCHER \"${CMAKE_COMMAND}\" -E env \"", Escaped(variable),
                      "\")\n");
}

std::string CodeForFlags(std::string flags, const std::string& language, bool is_device_link) {
  const bool names_output =
      absl::StrReplaceAll({{"{output}", language.empty() ? "<TARGET>" : "<OBJECT>"}}, &flags) != 0;
  // Only the rules know the name of each object.
  if (names_output && !language.empty())
    return absl::StrCat("string(APPEND CMAKE_", language, "_COMPILE_OBJECT \" ", flags, "\")\n");
  if (is_device_link)
    return absl::StrCat("string(APPEND CMAKE_CUDA_DEVICE_LINK_LIBRARY \" ", flags, "\")\n",
                        "string(APPEND CMAKE_CUDA_DEVICE_LINK_EXECUTABLE \" ", flags, "\")\n");
  if (language.empty())
    return names_output ? "" : absl::StrCat("add_link_options(\"", flags, "\")\n");
  return absl::StrCat("add_compile_options(\"$<$<COMPILE_LANGUAGE:", language, ">:", flags,
                      ">\")\n");
}

}  // namespace

std::string CMakeCodeFor(const BuildRemedy& remedy, bool is_whole_tree) {
  const v1::Change& change = remedy.change;
  const std::string language = LanguageOf(remedy.unit);
  if (!change.cmake().empty()) return change.cmake() + (change.cmake().ends_with('\n') ? "" : "\n");
  if (!change.variables().empty()) return CodeForVariable(remedy, language);
  std::string flags = Escaped(absl::StrJoin(change.arguments(), " "));
  const bool is_device_link = absl::StrContains(remedy.unit, "cmake_device_link");
  if (change.arguments_size() > 1 && !is_device_link) flags.insert(0, "SHELL:");
  const auto code_with = [&](const char* tree) {
    return CodeForFlags(absl::StrReplaceAll(flags, {{"{tree}", tree}}), language, is_device_link);
  };
  const bool needs_two = !is_whole_tree && absl::StrContains(flags, "{tree}");
  return code_with("${CMAKE_SOURCE_DIR}") + (needs_two ? code_with("${CMAKE_BINARY_DIR}") : "");
}

size_t EndOfPreamble(std::string_view text) {
  static const LazyRE2 kToken = {
      R"re((#\[=*\[(?s:.*?)\]=*\]|#.*|\[=*\[(?s:.*?)\]=*\]|"(?:[^"\\]|\\(?s:.))*"|\w+|\\.|(?s:.)))re",
      RE2::Latin1};
  static const LazyRE2 kBlock = {"(end)?(?:if|foreach|while|function|macro|block)"};
  static const LazyRE2 kTarget = {R"(\w*add_(?:library|executable|subdirectory))"};
  size_t end = 0;
  int brackets = 0;
  int blocks = 0;
  bool is_due = false;
  std::string command;
  std::string_view rest = text;
  for (std::string_view token; RE2::Consume(&rest, *kToken, &token);) {
    if (token == "(" && brackets++ == 0) {
      if (std::string ending; RE2::FullMatch(command, *kBlock, &ending))
        blocks += ending.empty() ? 1 : -1;
      if (end != 0 && RE2::FullMatch(command, *kTarget)) break;
      is_due |= command == "project" || (end != 0 && command == "enable_language");
    }
    if (token == ")") --brackets;
    if (brackets == 0 && absl::ascii_isalpha(token[0])) command = absl::AsciiStrToLower(token);
    if (brackets != 0 || blocks != 0 || !is_due || (token != "\n" && !rest.empty())) continue;
    end = text.size() - rest.size();
    is_due = false;
  }
  return end;
}

std::string WithCMakeCode(std::string text, const std::string& code) {
  if (code.empty()) return "";
  const std::string newline = absl::StrContains(text, "\r\n") ? "\r\n" : "\n";
  const std::string lines = absl::StrReplaceAll(code, {{"\n", newline}});
  size_t at = text.find(kHeading);
  if (at == std::string::npos) {
    at = EndOfPreamble(text);
    const bool has_gap = at == text.size() || text.substr(at).starts_with(newline);
    return text.insert(at, absl::StrCat(text[at - 1] == '\n' ? "" : newline, newline, kHeading,
                                        newline, lines, has_gap ? "" : newline));
  }
  if (absl::StrContains(text, lines)) return text;
  at = text.find(newline + newline, at);
  return text.insert(at == std::string::npos ? text.size() : at + newline.size(), lines);
}

}  // namespace lockstep::engine::fix
