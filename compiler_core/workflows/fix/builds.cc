#include "compiler_core/workflows/fix/builds.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler_core/workflows/fix/cmake_text.h"
#include "compiler_core/workflows/fix/shell_text.h"
#include "re2/re2.h"

namespace lockstep::engine::fix {
namespace {

class BuildEditor {
 public:
  BuildEditor(Workspace& workspace, Build& build)
      : workspace_(workspace),
        build_(build),
        root_(build.request.root()),
        directory_(build.request.directory()),
        command_(build.request.command().begin(), build.request.command().end()),
        words_(absl::StrJoin(command_, " ")) {}

  void Write(BuildRemedy& remedy) {
    if (remedy.way == Way::kSettings && !InCMake(remedy) && !InMakefile(remedy) &&
        !InCommand(remedy))
      remedy.way = Way::kCalls;
    if (remedy.way == Way::kCalls && !InMakefile(remedy)) remedy.way = Way::kOutside;
    if (remedy.way == Way::kOutside) Outside(remedy);
  }

  void Finish() {
    if (std::ranges::equal(command_, build_.request.command())) return;
    build_.request.mutable_command()->Assign(command_.begin(), command_.end());
    build_.commands.push_back(ShellQuote(command_));
  }

 private:
  const std::string& Content(const std::string& path) {
    return workspace_.Content(build_.draft, RealPath(path));
  }

  bool Replace(const std::string& path, const std::string& content) {
    if (content.empty() || !IsWithin(RealPath(path), root_)) return false;
    if (content != Content(path)) build_.draft[RealPath(path)] = content;
    return true;
  }

  bool InCMake(const BuildRemedy& remedy) {
    if (!RE2::PartialMatch(words_, R"(\b(cmake|ninja|g?make)\b|\.sh\b)")) return false;
    // A language's rules can be changed only once the language has been enabled.
    const std::string language = LanguageOf(remedy.unit);
    const bool is_default = language.empty() || language == "C" || language == "CXX";
    std::string project;
    for (std::string folder(DirectoryName(remedy.unit)); IsWithin(folder, root_) && folder != "/";
         folder = DirectoryName(folder)) {
      const std::string& text = Content(folder + "/CMakeLists.txt");
      const size_t end = EndOfPreamble(text);
      const std::string enabling =
          absl::StrCat(R"((?i:project|enable_language)\s*\([^)]*\b)", language, R"(\b)");
      if (end != 0 &&
          (project.empty() || is_default || RE2::PartialMatch(text.substr(0, end), enabling)))
        project = folder;
    }
    if (project.empty() && EndOfPreamble(Content(root_ + "/CMakeLists.txt")) != 0) project = root_;
    // Many projects have a Makefile of their own beside their CMakeLists.txt.
    const std::string makefile = Makefile();
    if (project.empty() || (!makefile.empty() && !absl::StrContains(words_, "cmake"))) return false;
    const std::string path = project + "/CMakeLists.txt";
    return Replace(
        path, WithCMakeCode(
                  Content(path),
                  CMakeCodeFor(remedy, EndOfPreamble(Content(root_ + "/CMakeLists.txt")) != 0)));
  }

  // The makefile that the command names, unless a program has generated it.
  std::string Makefile() {
    if (!RE2::PartialMatch(words_, R"(\bg?make\b)")) return "";
    std::string folder = ".";
    std::string named;
    RE2::PartialMatch(words_, R"((?:\bcd | -C ?|--directory[= ])([^ ;&]+))", &folder);
    RE2::PartialMatch(words_, R"((?: -f ?|--file[= ])([^ ;&]+))", &named);
    for (const std::string& name :
         {named, std::string("GNUmakefile"), std::string("makefile"), std::string("Makefile")}) {
      std::string path = AbsolutePath(name, AbsolutePath(folder, directory_));
      if (!Content(path).empty())
        return RE2::PartialMatch(Content(path), R"((?i)\A(#.*\n)*#.*(generated|do not edit))")
                   ? ""
                   : path;
    }
    return "";
  }

  bool InMakefile(const BuildRemedy& remedy) {
    const std::string path = Makefile();
    if (path.empty()) return false;
    const std::string up = std::filesystem::path(root_).lexically_relative(DirectoryName(path));
    return Replace(path,
                   MakefileWith(Content(path), remedy,
                                up == "." ? "$(CURDIR)" : absl::StrCat("$(abspath ", up, ")")));
  }

  bool InCommand(const BuildRemedy& remedy) {
    const v1::Change& change = remedy.change;
    if (change.arguments().empty() || command_.empty()) return false;
    if (BaseName(command_[0]) == change.called()) {
      const auto flag = std::ranges::find(command_, "-o");
      const std::string output(BaseName(command_.end() - flag >= 2 ? flag[1] : remedy.unit));
      for (const std::string& argument : change.arguments())
        command_.push_back(
            absl::StrReplaceAll(argument, {{"{tree}", root_}, {"{output}", output}}));
      return true;
    }
    const std::string tree = directory_ == root_ ? "\"$PWD\"" : ShellQuote({&root_, 1});
    const bool is_shell = RE2::FullMatch(BaseName(command_[0]), "(ba|da|z)?sh");
    if (is_shell && command_.size() > 2 && RE2::FullMatch(command_[1], "-[a-z]*c")) {
      const std::string script = ScriptWith(command_[2], change, tree);
      if (!script.empty()) command_[2] = script;
      return !script.empty();
    }
    const std::string path =
        AbsolutePath(command_[is_shell && command_.size() > 1 ? 1 : 0], directory_);
    return IsWithin(path, root_) &&
           (is_shell || RE2::PartialMatch(Content(path), R"(\A#!.*sh\b)")) &&
           Replace(path, ScriptWith(Content(path), change, tree));
  }

  void Outside(const BuildRemedy& remedy) {
    const v1::Change& change = remedy.change;
    for (const std::string& variable : change.variables()) {
      const std::string command = "export " + ShellQuote({&variable, 1});
      if (std::ranges::count(build_.commands, command) != 0) continue;
      build_.request.add_fixed_environment(variable);
      build_.commands.push_back(command);
    }
    const std::string text = absl::StrReplaceAll(remedy.Text(), {{"TREE", root_}});
    if (change.arguments().empty() || std::ranges::count(build_.instructions, text) != 0) return;
    build_.instructions.push_back(text);
    Directives::Addition& addition = build_.additions.emplace_back(change.program());
    for (const std::string& argument : change.arguments())
      addition.arguments.push_back(absl::StrReplaceAll(argument, {{"{tree}", root_}}));
  }

  Workspace& workspace_;
  Build& build_;
  const std::string root_;
  const std::string directory_;
  std::vector<std::string> command_;
  const std::string words_;
};

}  // namespace

std::string BuildRemedy::Key() const {
  return absl::StrCat(change.SerializeAsString(), "\n", LanguageOf(unit));
}

std::string BuildRemedy::Text() const {
  if (!change.variables().empty()) return "set " + absl::StrJoin(change.variables(), " ");
  if (change.arguments().empty()) return "add " + change.cmake();
  const std::string flags = absl::StrJoin(change.arguments(), " ");
  return absl::StrCat("add ",
                      absl::StrReplaceAll(flags, {{"{tree}", "TREE"}, {"{output}", "NAME"}}),
                      " to each call of ", change.called(),
                      absl::StrContains(flags, "{output}") ? ", with the NAME of its output" : "");
}

std::vector<BuildRemedy> RemediesIn(const v1::Check& check, const v1::Finding& finding) {
  std::vector<BuildRemedy> remedies;
  const auto add = [&](const v1::Change& change) {
    for (const std::string& unit : finding.units()) {
      BuildRemedy remedy{change, AbsolutePath(unit, check.directory()), finding.tool()};
      if (std::ranges::count(remedies, remedy.Key(), &BuildRemedy::Key) == 0)
        remedies.push_back(std::move(remedy));
    }
  };
  const v1::Change& whole = finding.change();
  v1::Change part = whole;
  part.clear_variables();
  part.clear_arguments();
  if (whole.arguments().empty() && !whole.cmake().empty()) add(part);
  // Flags are taken one by one, since the remedies of two findings may share some.
  for (int i = 0; i < whole.arguments_size(); ++i) {
    part.add_arguments(whole.arguments(i));
    if (whole.arguments(i).starts_with("-X") && !absl::StrContains(whole.arguments(i), '='))
      continue;
    add(part);
    part.clear_arguments();
  }
  for (const std::string& variable : whole.variables()) {
    part.Clear();
    part.add_variables(variable);
    add(part);
  }
  return remedies;
}

std::string LanguageOf(std::string_view path) {
  static constexpr std::pair<const char*, const char*> kEndings[] = {
      {"C", "c"},     {"CXX", R"(cc|cpp|cxx|c\+\+|C)"},  {"CUDA", "cu"},
      {"HIP", "hip"}, {"Fortran", "[fF](90|95|03|08)?"}, {"ASM", "[sS]"}};
  for (const auto& [language, ending] : kEndings) {
    if (RE2::FullMatch(path, absl::StrCat(R"(.*\.()", ending, ")"))) return language;
  }
  return "";
}

Build WithRemedies(const v1::CheckRequest& request, Workspace& workspace, Draft draft,
                   std::span<BuildRemedy> remedies) {
  Build build{std::move(draft), request};
  BuildEditor editor(workspace, build);
  for (BuildRemedy& remedy : remedies) editor.Write(remedy);
  editor.Finish();
  return build;
}

}  // namespace lockstep::engine::fix
