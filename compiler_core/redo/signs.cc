#include "compiler_core/redo/signs.h"

#include <fstream>

#include "base/files.h"
#include "re2/re2.h"

namespace lockstep::engine::redo {
namespace {

constexpr size_t kMostScripts = 500;
constexpr size_t kLongestScript = 256 << 10;
constexpr size_t kHeaderBytes = 512;

std::string StartOf(const std::string& path, size_t length) {
  std::string start(length, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

bool IsShellText(std::string_view path) {
  static const LazyRE2 kNames = {R"((?:\.sh|\.mk|/(?:GNU)?[Mm]akefile)$)", RE2::Latin1};
  return RE2::PartialMatch(path, *kNames);
}

}  // namespace

bool IsCompiled(const std::string& path) {
  const std::string start = StartOf(path, 4);
  return start == "\177ELF" || start == "!<ar" || start == "BC\xc0\xde";
}

bool IsScriptOrSettings(std::string_view path) {
  static const LazyRE2 kEndings = {R"(\.(?:py[iw]?|p[lm]|rb|[cm]?js|sh|ini|toml|cfg|pth|rs|java)$)",
                                   RE2::Latin1};
  return RE2::PartialMatch(path, *kEndings);
}

bool IsNamedLikeStamp(std::string_view path) {
  static const LazyRE2 kWords = {
      R"((?i)stamp|(?:^|[^a-z])(?:(?:check|ck|md5|sha\d*)?sums?|md5|sha\d*|hash|digest|)"
      R"(last|prev|old|done|built|state|fingerprint)(?:[^a-z]|$))",
      RE2::Latin1};
  return RE2::PartialMatch(BaseName(path), *kWords);
}

ScriptSigns::ScriptSigns(const RunTrace& trace) {
  for (const Process& process : trace.processes) {
    if (process.arguments.size() > 2 && process.arguments[1] == "-c")
      ReadShellText(process.arguments[2]);
  }
  static const LazyRE2 kQuoted = {R"(["'/]([\w.-]+\.(?:py|p[lm]|rb|[cm]?js|rs|java))["'])",
                                  RE2::Latin1};
  std::set<std::string> scripts;
  for (const InputUse& use : trace.inputs) {
    if (IsWithin(use.path, trace.tree) && scripts.size() < kMostScripts &&
        (IsShellText(use.path) || IsScriptOrSettings(use.path)))
      scripts.insert(use.path);
  }
  for (const std::string& script : scripts) {
    const std::string text = StartOf(script, kLongestScript);
    if (IsShellText(script)) ReadShellText(text);
    for (std::string_view rest = text, name; RE2::FindAndConsume(&rest, *kQuoted, &name);) {
      if (name != BaseName(script) && !name.starts_with("__")) quoted_.emplace(name);
    }
  }
}

void ScriptSigns::ReadShellText(std::string_view text) {
  static const LazyRE2 kTarget = {R"((?:>|\s-o)\s*["']?([\w./$(){}-]*\w))", RE2::Latin1};
  for (std::string_view target; RE2::FindAndConsume(&text, *kTarget, &target);)
    written_.emplace(BaseName(target));
}

bool ScriptSigns::IsWrittenByScript(std::string_view path) const {
  return written_.contains(BaseName(path));
}

bool ScriptSigns::MayBeGenerated(const std::string& path) const {
  static const LazyRE2 kHash = {"[0-9a-f]{8}", RE2::Latin1};
  static const LazyRE2 kNotice = {
      R"((?i)(?:auto(?:matically)?[ -]?|@)(?:generated|created)|generated (?:by|from|file)|)"
      R"(do(?: not|n't) (?:edit|modify))",
      RE2::Latin1};
  return quoted_.contains(BaseName(path)) || RE2::PartialMatch(BaseName(path), *kHash) ||
         RE2::PartialMatch(StartOf(path, kHeaderBytes), *kNotice);
}

}  // namespace lockstep::engine::redo
