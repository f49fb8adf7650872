#include "compiler_core/workflows/fix/shell_text.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "re2/re2.h"

namespace lockstep::engine::fix {
namespace {

// The words of a simple command, up to any redirection. They point into the text.
using Call = std::vector<std::string_view>;

// The variables that hold the program.
std::set<std::string> VariablesFor(std::string_view text, const std::string& program) {
  static const LazyRE2 kAssignment = {
      R"re((?m)^[ ]*(?:export |override )?(\w+) *[:?]*= *["']?(?:\S+ )??(?:\S*/)?([\w.+-]+)["']? *(?: -.*|#.*)?\r?$)re",
      RE2::Latin1};
  // Make's own values, where the makefile sets none.
  static constexpr std::pair<const char*, const char*> kBuiltIn[] = {
      {"CC", "cc"}, {"CXX", R"([cg]\+\+)"}, {"AR", "ar"}, {"FC", "f77"}};
  std::set<std::string> names;
  for (const auto& [name, pattern] : kBuiltIn) {
    if (RE2::FullMatch(program, pattern)) names.insert(name);
  }
  for (std::string name, value; RE2::FindAndConsume(&text, *kAssignment, &name, &value);) {
    if (value == program) names.insert(name);
  }
  return names;
}

// Removes the lines of a here-document, with the one that ends it, from the start of `rest`.
void SkipHereDocument(std::string_view& rest, const std::string& end) {
  for (std::string_view line; line != end && !rest.empty();) {
    line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line = absl::StripAsciiWhitespace(line);
  }
}

std::vector<Call> CallsIn(const std::string& text, const std::string& program, bool in_recipes) {
  static const LazyRE2 kToken = {
      R"re((\\\r?\n|#.*|\d*[<>]+&?|(?:'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|\$\((?:[^()\n]|\([^()\n]*\))*\)|\$\{[^}\n]*\}|\$[<^?@]|\\.|[^\s;&|<>()'"])+|(?s:.)))re",
      RE2::Latin1};
  static const LazyRE2 kPrefix = {R"(\w+=.*|then|do|else|exec|env|time|\{|\$[({]Q[)}]|[@+-]+)",
                                  RE2::Latin1};
  static const LazyRE2 kProgram = {R"re([@+-]*"?(?:\$[({]?(\w+)[)}]?|(?:.*/)?([^/"]+))"?)re",
                                   RE2::Latin1};
  static const LazyRE2 kDocumentEnd = {R"re(^-?[ \t]*["'\\]?([A-Za-z_][\w.-]*))re", RE2::Latin1};
  const std::set<std::string> variables = VariablesFor(text, program);
  std::vector<Call> calls;
  enum class State : uint8_t { kBefore, kInCall, kElsewhere, kInOtherLine };
  State state = in_recipes ? State::kInOtherLine : State::kBefore;
  std::string_view rest = text;
  std::vector<std::string> document_ends;
  for (std::string_view token; RE2::Consume(&rest, *kToken, &token);) {
    if (std::string end; token == "<<" && RE2::PartialMatch(rest, *kDocumentEnd, &end))
      document_ends.push_back(end);
    if (token == "\n") {
      for (const std::string& end : std::exchange(document_ends, {})) SkipHereDocument(rest, end);
      state = !in_recipes || rest.starts_with('\t') ? State::kBefore : State::kInOtherLine;
    } else if (token.size() == 1 && absl::StrContains(";&|()", token[0])) {
      if (state != State::kInOtherLine || token == ";") state = State::kBefore;
    } else if (RE2::FullMatch(token, R"(\s|\\\r?\n)") || state > State::kInCall) {
      continue;
    } else if (RE2::FullMatch(token, R"(#.*|\d*[<>]+&?)")) {
      state = State::kElsewhere;
    } else if (state == State::kInCall) {
      calls.back().push_back(token);
    } else if (std::string variable, name; !RE2::FullMatch(token, *kPrefix)) {
      RE2::FullMatch(token, *kProgram, &variable, &name);
      state = name == program || variables.contains(variable) ? State::kInCall : State::kElsewhere;
      if (state == State::kInCall) calls.push_back({token});
    }
  }
  return calls;
}

// The flags as shell words, with the placeholders filled in by text that is quoted already.
std::string Flags(const v1::Change& change, const std::string& tree, std::string_view output) {
  std::vector<std::string> words;
  for (const std::string& argument : change.arguments()) {
    const std::string plain = absl::StrReplaceAll(argument, {{"{tree}", ""}, {"{output}", ""}});
    const std::string quoted = ShellQuote({&plain, 1});
    words.push_back(plain == argument
                        ? quoted
                        : absl::StrReplaceAll(argument, {{"{tree}", tree}, {"{output}", output}}));
  }
  return absl::StrJoin(words, " ");
}

std::string WithFlags(const std::string& text, const std::vector<Call>& calls,
                      const v1::Change& change, const std::string& tree, bool in_recipes) {
  std::string edited = calls.empty() ? "" : text;
  for (const Call& call : std::views::reverse(calls)) {
    const auto flag = std::ranges::find(call, "-o");
    const std::string_view named = call.end() - flag >= 2 ? flag[1] : call.back();
    const std::string flags = Flags(change, tree, in_recipes ? "$@" : named);
    if (std::ranges::count(call, flags) == 0)
      edited.insert(call.back().data() + call.back().size() - text.data(), " " + flags);
  }
  return edited;
}

// A variable for flags that each of the calls has, or "".
std::string SharedVariable(const std::vector<Call>& calls, const std::string& language) {
  static const LazyRE2 kFlags = {R"(\$[({](\w*(?:FLAGS|OPTS|OPTIONS)\w*)[)}])", RE2::Latin1};
  // Make's own rules use these.
  if (calls.empty() && language == "Fortran") return "FFLAGS";
  if (calls.empty()) return language == "C" || language == "CXX" ? language + "FLAGS" : "";
  for (const std::string_view word : calls[0]) {
    std::string name;
    const auto has_it = [&](const Call& call) { return std::ranges::count(call, word) != 0; };
    if (RE2::FullMatch(word, *kFlags, &name) && name != "CPPFLAGS" &&
        std::ranges::all_of(calls, has_it))
      return name;
  }
  return "";
}

std::string WithLine(const std::string& text, const std::string& line) {
  if (absl::StrContains(text, line + "\n")) return text;
  const bool follows_setting = RE2::PartialMatch(text, R"((?m)^(export \w+ =|\w+ \+=).*\n\z)");
  return absl::StrCat(text, text.ends_with('\n') ? "" : "\n", follows_setting ? "" : "\n", line,
                      "\n");
}

}  // namespace

std::string ScriptWith(const std::string& script, const v1::Change& change,
                       const std::string& tree) {
  return WithFlags(script, CallsIn(script, change.called(), false), change, tree, false);
}

std::string MakefileWith(const std::string& makefile, const BuildRemedy& remedy,
                         const std::string& tree) {
  const v1::Change& change = remedy.change;
  if (!change.variables().empty()) {
    std::string setting = absl::StrReplaceAll(change.variables(0), {{"$", "$$"}, {"#", "\\#"}});
    setting.replace(setting.find('='), 1, " = ");
    return remedy.way == Way::kSettings ? WithLine(makefile, "export " + setting) : "";
  }
  if (change.arguments().empty()) return "";
  const std::vector<Call> calls = CallsIn(makefile, change.called(), true);
  const std::string language = LanguageOf(remedy.unit);
  std::vector<Call> compiles = calls;
  std::erase_if(compiles, [](const Call& call) { return std::ranges::count(call, "-c") == 0; });
  const std::string variable = SharedVariable(compiles, language);
  const std::string flags = Flags(change, "\"" + tree + "\"", "$@");
  // In a variable that was set with ":=", "$@" would be expanded too early.
  const bool is_early = absl::StrContains(flags, "$@") &&
                        RE2::PartialMatch(makefile, absl::StrCat(R"((?m)\b)", variable, " *:+="));
  if (remedy.way == Way::kSettings && !language.empty() && !variable.empty() && !is_early)
    return WithLine(makefile, absl::StrCat(variable, " += ", flags));
  return WithFlags(makefile, calls, change, "\"" + tree + "\"", true);
}

}  // namespace lockstep::engine::fix
