#include "compiler_core/workflows/compile/variable_use.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "catalog/catalog.h"
#include "proto/compile_command.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

using lookup_log::Kind;

// The dynamic linker and libc read these without calling the getenv that can be replaced.
constexpr std::array kReadByLibc = {"LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "LOCPATH",
                                    "GCONV_PATH",      "NLSPATH",    "TZDIR",    "POSIXLY_CORRECT"};
// A shell reads these whether its script names them or not.
constexpr std::array kReadByShells = {"BASH_ENV", "BASHOPTS", "SHELLOPTS", "CDPATH"};
// A shell sets these variables itself, to facts about the machine.
constexpr std::array kMachineFactsOfShells = {"HOSTNAME", "UID", "EUID"};

class VariableUse {
 public:
  void Add(const LookupRecord& record) {
    const bool by_shell = record.role == ToolRole::kShell;
    if (const std::string script = ScriptOf(record); !script.empty())
      AddScript(script, record.program);
    switch (record.kind) {
      case Kind::kStart:
        programs_[record.program].role = record.role;
        if (by_shell && ReadsScriptFromInput(record.text)) reads_all_ = record.program;
        if (BaseName(record.program) == "env" && !StartsAProgram(record.text))
          reads_all_ = record.program;
        return;
      case Kind::kRead:
        if (record.role != ToolRole::kCompiler && DescribesMachine(record.text))
          asks_about_machine_ = record.program;
        if (IsWithin(record.text, "/proc") && BaseName(record.text) == "environ")
          reads_all_ = record.program;
        // A script that the compile wrote itself is gone by now.
        if (by_shell && !IsPseudoFile(record.text) && written_.contains(BaseName(record.text)))
          reads_all_ = record.program;
        return;
      case Kind::kCreate:
      case Kind::kOverwrite:
      case Kind::kRename:
        written_.insert(BaseName(record.text));
        return;
      case Kind::kVariable:
        if (record.role != ToolRole::kCompiler || !IsHarmlessRead(record))
          names_.emplace(record.text);
        return;
      case Kind::kReportsVariables:
        programs_[record.program].reports = true;
        return;
      case Kind::kUsesEnviron:
        programs_[record.program].uses_environ = true;
        return;
      case Kind::kMachine:
        if (record.role == ToolRole::kOther) asks_about_machine_ = record.program;
        return;
      default:
        return;
    }
  }

  void MoveTo(const v1::CompileRequest& request, v1::CompileResult& result) && {
    for (const auto& [path, program] : programs_) {
      // Compilers, shells and `env` refer to `environ` to pass it on.
      if (!program.reports ||
          (program.uses_environ && program.role == ToolRole::kOther && BaseName(path) != "env"))
        reads_all_ = path;
    }
    const auto parse = [](const auto& list) {
      return ParseVariables(std::vector(list.begin(), list.end()));
    };
    const Variables keyed = parse(request.environment());
    const Variables unkeyed = parse(request.unkeyed_environment());
    for (const auto& [name, value] : reads_all_.empty() ? Variables() : unkeyed)
      names_.insert(name);
    auto& digests = *result.mutable_variables();
    for (const std::string& name : names_) {
      if (IsComparedByEffect(name)) continue;
      if (const auto value = unkeyed.find(name); value != unkeyed.end()) {
        digests[ValidUtf8(name)] = BlobId(value->second);
      } else if (!keyed.contains(name)) {
        digests[ValidUtf8(name)] = "";
      }
    }
    if (!asks_about_machine_.empty()) digests[kMachineVariable] = BlobId(DescribeMachine());
    result.set_reads_all_variables(ValidUtf8(reads_all_));
    result.set_asks_about_machine(ValidUtf8(asks_about_machine_));
  }

 private:
  struct Program {
    ToolRole role = ToolRole::kOther;
    bool reports = false;
    bool uses_environ = false;
  };

  // Whether a compiler's result is the same for any value of this variable. MAKEFLAGS matters only
  // to tools that use make's jobserver. The others shape messages on a terminal, and on a terminal
  // the launcher has the real compiler print its messages.
  static bool IsHarmlessRead(const LookupRecord& record) {
    if (record.text == "MAKEFLAGS")
      return !AnyProbeLists(&Manifest::jobserver_clients, BaseName(record.program));
    return record.text == "TERM" || record.text == "COLORTERM" || record.text == "COLUMNS";
  }

  // Whether `env` has an argument that is no option or assignment. Without one it prints.
  static bool StartsAProgram(std::string_view arguments) {
    static constexpr LazyRE2 kOperand = {R"(\n(?:[^-\n=][^\n=]*\n|-S))", RE2::Latin1};
    return RE2::PartialMatch(arguments, *kOperand);
  }

  // Whether a shell has no argument that could be its script, or is told to read one.
  static bool ReadsScriptFromInput(std::string_view arguments) {
    static constexpr LazyRE2 kOperand = {R"(\n[^-+\n])", RE2::Latin1};
    static constexpr LazyRE2 kOption = {R"(^.*(?:\n-.*)*\n-[a-z]*[so][a-z]*\n)", RE2::Latin1};
    static constexpr LazyRE2 kCommand = {R"(\n-[a-z]*c[a-z]*\n)", RE2::Latin1};
    return !RE2::PartialMatch(arguments, *kOperand) ||
           (RE2::PartialMatch(arguments, *kOption) && !RE2::PartialMatch(arguments, *kCommand));
  }

  static bool DescribesMachine(std::string_view path) {
    // Many tools read the list of file systems as they start, to look for SELinux.
    static constexpr LazyRE2 kOwn = {R"(/proc/(?:self|\d+|filesystems|mounts)(?:/.*)?)"};
    return IsWithin(path, "/sys") || (IsWithin(path, "/proc") && !RE2::FullMatch(path, *kOwn));
  }

  void AddScript(std::string_view text, std::string_view shell) {
    static constexpr LazyRE2 kWord = {R"(([A-Za-z_]\w*))", RE2::Latin1};
    // Shell constructs that compute a variable's name, or list all variables. Arithmetic takes the
    // value of one variable for the name of another, and subscripts and offsets are arithmetic. A
    // script may come through a pipe, and traps, aliases and prompts are expanded a second time.
    static constexpr LazyRE2 kIndirect = {
        R"((?m)\$\{!|\$\[|\(\(|<\(|/dev/stdin|/dev/fd/|\[\[.*\s-(?:eq|ne|[gl][te])\s|)"
        R"((?:\[|\btest)\s(?:.*\s)?-v\s|@P\}|\w\[[^\]@*]*[A-Za-z_$][^\]]*\](?:\}|\+?=|[-:#%/])|)"
        R"(\$\{[\w@*]+(?:\[.*\])?:(?:[^-=?+}][^}]*)?[A-Za-z_$]|\bPS4=|)"
        R"((?:^|[\s;&|(`=])(?:(?:eval|compgen|let|alias|mapfile|readarray)(?:$|[\s;])|trap\s+[^'\n]*\$|)"
        R"((?:declare|local|typeset)\s+-\w*[inp]|)"
        R"((?:set|export|readonly|declare|typeset)(?: +-[prx]+)? *(?:$|[|;>)`&])))",
        RE2::Latin1};
    static constexpr LazyRE2 kComment = {R"((?m)^\s*#.*)", RE2::Latin1};
    std::string code(text);
    RE2::GlobalReplace(&code, *kComment, "");
    if (RE2::PartialMatch(code, *kIndirect)) reads_all_ = shell;
    names_.insert(kReadByShells.begin(), kReadByShells.end());
    for (std::string word; RE2::FindAndConsume(&text, *kWord, &word);) {
      if (std::ranges::count(kMachineFactsOfShells, word) != 0) asks_about_machine_ = shell;
      names_.insert(word);
    }
    if (absl::StrContains(code, "~/")) names_.insert("HOME");
  }

  std::set<std::string> names_{kReadByLibc.begin(), kReadByLibc.end()};
  std::map<std::string_view, Program> programs_;
  // The last components of the paths that the compile has written so far.
  std::set<std::string_view> written_;
  std::string_view reads_all_;
  std::string_view asks_about_machine_;
};

}  // namespace

void AddVariableUse(std::span<const LookupRecord> records, const v1::CompileRequest& request,
                    v1::CompileResult& result) {
  VariableUse use;
  for (const LookupRecord& record : records) use.Add(record);
  std::move(use).MoveTo(request, result);
}

}  // namespace lockstep::engine
