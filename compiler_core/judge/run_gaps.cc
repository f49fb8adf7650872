#include "compiler_core/judge/run_gaps.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler_core/judge/cache_hits.h"
#include "compiler_core/judge/uncontrolled.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

using Names = std::set<std::string>;

constexpr size_t kMostProbeFailures = 10;

// System services answer questions about the machine, or hand out job slots. None compiles.
bool IsSystemService(const SocketAddress& address) {
  static const LazyRE2 kNames = {
      R"(^(?:/var)?/run/(?:systemd|dbus|nscd|munge|nvidia-[^/]*|user/\d+/(?:bus|wayland-\d+))\b)"
      R"(|^/var/lib/sss/|^/dev/log$|\.X11-unix/|/nvidia-mps/|^@cuda-|/GMfifo\d+$)",
      RE2::Latin1};
  constexpr uint16_t kNameServer = 53;
  return address.port == kNameServer || RE2::PartialMatch(address.name, *kNames);
}

// These clients are written in Go, so the preloaded library does not see their connections.
bool IsClientOfDaemon(std::string_view program) {
  return std::ranges::count(std::array{"docker", "nerdctl", "buildctl", "kubectl"},
                            BaseName(program)) != 0;
}

bool WasKilled(const Process& process) {
  const int status = process.wait_status.value_or(0);
  return WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
}

// Whether the process ended in an error. For grep, diff and cmp, exit code 1 is an answer, as is
// any for git, which builds ask for a version whether or not there is a checkout. SIGPIPE only
// means that the reader of a pipe stopped early.
bool IsBroken(const Process& process) {
  const int status = process.wait_status.value_or(0);
  if (WIFSIGNALED(status)) return WTERMSIG(status) != SIGPIPE;
  const bool answers = absl::StrContains(process.name(), "grep") || process.name() == "diff" ||
                       process.name() == "cmp";
  return process.name() != "git" && WEXITSTATUS(status) > (answers ? 1 : 0);
}

bool WasNotFound(const Process& process) {
  const int code = WEXITSTATUS(process.wait_status.value_or(0));
  return code == 126 || code == 127;
}

// A shell that cannot find a command of a pipeline exits from a fork of itself, and the trace does
// not know that fork's pipes. So this looks among the siblings that started just before and after
// `reader`, the pipeline's next command.
bool NeighbourWasNotFound(const RunTrace& trace, int reader) {
  constexpr ptrdiff_t kNear = 2;
  if (trace.processes[reader].parent == kNoIndex) return false;
  const std::vector<int>& siblings = trace.processes[trace.processes[reader].parent].children;
  const ptrdiff_t place = std::ranges::find(siblings, reader) - siblings.begin();
  return std::any_of(siblings.begin() + std::max<ptrdiff_t>(place - kNear, 0),
                     siblings.begin() + std::min(place + kNear + 1, std::ssize(siblings)),
                     [&](int index) {
                       return trace.processes[index].forked && WasNotFound(trace.processes[index]);
                     });
}

// Whether the failure of a step was meant to be seen. A script that silences a lookup, as in
// `ls *.x 2> /dev/null | sort`, expects that it may fail. Those tools put their name before a
// message, which tells it from a compiler's warning. Other programs may print anything, and
// count also if they are silent and the output has stayed empty.
bool FailedOpenly(const RunRecord& run, const Process& process, bool left_nothing) {
  static const LazyRE2 kLookups = {"ls|cat|find|stat|head|tail|wc|[ef]?grep|readlink|realpath"};
  if (!IsBroken(process)) return false;
  if (WasNotFound(process) || WIFSIGNALED(process.wait_status.value_or(0))) return true;
  return RE2::FullMatch(process.called(), *kLookups)
             ? absl::StrContains(run.Printed(), absl::StrCat(process.called(), ": "))
             : left_nothing || run.Complained();
}

// Whether a command of the pipeline that wrote the file was missing or failed. The last
// command may fail if it wrote something, since the script has then seen and accepted its status.
bool StepFailedFor(const RunRecord& run, const Output& output) {
  const RunTrace& trace = run.trace;
  const bool is_empty = output.file.digest.size == 0;
  int step = trace.AuthorOf(output.version);
  // dash starts no process at all for `missing > file`, and only prints its complaint.
  if (is_empty && trace.processes[step].name() == "dash" &&
      absl::StrContains(run.Message(), ": not found")) {
    return true;
  }
  for (std::set<int> seen; seen.insert(step).second;) {
    const Process& process = trace.processes[step];
    if (is_empty && FailedOpenly(run, process, is_empty)) return true;
    if (process.input <= wire::Event::kRedirected) return false;
    const auto feeder = std::ranges::find(trace.processes, process.input, &Process::output);
    if (feeder == trace.processes.end()) return NeighbourWasNotFound(trace, step);
    if (FailedOpenly(run, *feeder, is_empty)) return true;
    step = static_cast<int>(feeder - trace.processes.begin());
  }
  return false;
}

// Whether a compiler was only asked to preprocess or check its source.
bool MakesNoCode(const Process& process) {
  constexpr auto kFlags = std::to_array({"-E", "-Eonly", "-M", "-MM", "-fsyntax-only"});
  return std::ranges::find_first_of(process.arguments, kFlags) != process.arguments.end();
}

// The user's sources that a compiler refused in this run and never compiled, although the command
// went on. A script that tests for a feature keeps the compiler's complaint to itself.
Names SourcesLeftUncompiled(const RunRecord& run, const std::string& directory) {
  const RunTrace& trace = run.trace;
  std::map<std::string, bool> compiled;
  for (int index = 0; index < std::ssize(trace.processes) && !run.reports.suite; ++index) {
    const Process& process = trace.processes[index];
    const std::string_view source = SourceArgument(process);
    if (source.empty() || CompilerProbe(trace, index) == nullptr) continue;
    if (!process.failed() && MakesNoCode(process)) continue;
    const std::string path =
        ReplacePath(AbsolutePath(source, process.directory), trace.shown_tree, trace.tree);
    if (!trace.latest.contains(path)) compiled[path] |= !process.failed();
  }
  std::erase_if(compiled, [](const auto& entry) { return entry.second; });
  const std::string printed = compiled.empty() ? "" : run.Printed();
  Names sources;
  for (const std::string& path : compiled | std::views::keys) {
    if (RE2::PartialMatch(printed,
                          RE2(RE2::QuoteMeta(BaseName(path)) + "[:(].*[Ee]rror", RE2::Latin1)))
      sources.insert(ShownPath(trace, path, directory));
  }
  return sources;
}

// The lines that the run printed, sorted, and without the numbers, dates and temporary names in
// which the lines of a log differ. Output too long for a log is represented by its digest.
std::multiset<std::string> PrintedWords(const RunRecord& run) {
  constexpr uint64_t kLongest = 32 << 20;
  static const LazyRE2 kFigures = {
      R"([[:alnum:]]*\d[[:alnum:].]*|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|)"
      R"(Aug|Sep|Oct|Nov|Dec|[AP]M)[a-z]*|[^[:alpha:]\n])",
      RE2::Latin1};
  const WrittenFile& printed = run.files.at("-");
  if (printed.digest.size > kLongest) return {printed.digest.Hex().data()};
  std::string text = run.trace.Masked(ReadContent(printed).value_or(""));
  RE2::GlobalReplace(&text, *kFigures, "");
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

// Whether one program did all the work, so that what it printed may well be its product. The
// helpers that a launcher such as a pyenv shim ran before its exec do not count.
bool IsOneProgram(const RunTrace& trace) {
  if (!trace.compiles.empty() || trace.processes.empty()) return false;
  return std::ranges::count_if(trace.Family(trace.Last(0)), [&](int index) {
           return !trace.processes[index].forked && trace.processes[index].children.empty();
         }) == 1;
}

class GapFinder {
 public:
  GapFinder(const OutputRules& rules, std::span<const Run> runs) : rules_(rules), all_runs_(runs) {
    for (const Run& run : runs) {
      if (run->succeeded()) runs_.push_back({*run, rules.Select(*run)});
    }
  }

  std::vector<Gap> Find(const Names& excused_tests) && {
    if (std::ranges::any_of(all_runs_, &RunRecord::read_withheld_input)) {
      gaps_.push_back(HidingGap(Gap::STANDARD_INPUT,
                                "the command read its standard input, which the runs did not get",
                                "redirect standard input from a file"));
    }
    AddDaemons();
    AddUnfinishedWork();
    AddUncontrolledPrograms();
    AddProbeFailures();
    AddTests(excused_tests);
    AddUncomparedFiles();
    return std::move(gaps_);
  }

 private:
  struct Success {
    const RunRecord& run;
    Outputs outputs;
  };

  void AddDaemons() {
    Names called;
    for (const auto& [run, outputs] : runs_) {
      called.merge(OutsideCalls(run.trace));
      for (const std::string& program : run.trace.unseen_programs) {
        if (IsClientOfDaemon(program)) called.insert(absl::StrCat(BaseName(program), "'s daemon"));
      }
    }
    if (called.empty()) return;
    gaps_.push_back(HidingGap(
        Gap::DAEMON,
        absl::StrCat("a process outside the check may have done the work: the command called ",
                     SomeOf(called)),
        "stop the daemon, or make the command work without it"));
  }

  void AddUnfinishedWork() {
    Names left_behind;
    Names cut_short;
    Names broken;
    Names uncompiled;
    for (const auto& [run, outputs] : runs_) {
      left_behind.insert(run.killed.begin(), run.killed.end());
      uncompiled.merge(SourcesLeftUncompiled(run, rules_.directory()));
      for (const auto& [name, output] : outputs) {
        if (output.version == kNoIndex || run.trace.files[output.version].in_memory()) continue;
        if (WasKilled(run.trace.processes[run.trace.AuthorOf(output.version)])) {
          cut_short.insert(name);
        } else if (StepFailedFor(run, output)) {
          broken.insert(name);
        }
      }
    }
    if (!left_behind.empty()) {
      gaps_.push_back(HidingGap(
          Gap::KILLED_WRITER,
          absl::StrCat(SomeOf(left_behind), " outlived the command and was killed unfinished"),
          "make the command wait for its background jobs"));
    }
    if (!cut_short.empty()) {
      gaps_.push_back(HidingGap(Gap::KILLED_WRITER,
                                absl::StrCat("the process that wrote ", SomeOf(cut_short),
                                             " was killed before it had finished"),
                                "let that process finish"));
    }
    if (!uncompiled.empty()) {
      gaps_.push_back(HidingGap(
          Gap::FAILED_STEP,
          absl::StrCat("the command went on after it had failed to compile ", SomeOf(uncompiled)),
          "mend that compile"));
    }
    if (!broken.empty()) {
      const std::string message = runs_[0].run.Complained() ? runs_[0].run.Message() : "";
      gaps_.push_back(HidingGap(
          Gap::FAILED_STEP,
          absl::StrCat("a step failed on the way to ", SomeOf(broken), message.empty() ? "" : ": ",
                       message.substr(message.rfind('\n') + 1, 200)),
          "mend that step"));
    }
  }

  void AddUncontrolledPrograms() {
    Names reaching;
    Names idle;
    for (const auto& [run, outputs] : runs_) {
      for (const auto& [program, reaches] : UncontrolledPrograms(run, outputs))
        (reaches ? reaching : idle).insert(ShownPath(run.trace, program, rules_.directory()));
    }
    std::erase_if(idle, [&](const std::string& program) { return reaching.contains(program); });
    if (!reaching.empty()) {
      gaps_.push_back(HidingGap(
          Gap::UNCONTROLLED_PROGRAM,
          absl::StrCat(
              "an output comes from ", SomeOf(reaching),
              ", whose clock cannot be varied (it is sanitized, or could not be traced)")));
    }
    if (!idle.empty()) {
      gaps_.push_back(HarmlessGap(
          Gap::UNCONTROLLED_PROGRAM,
          absl::StrCat(SomeOf(idle), " ran outside Lockstep's control, but reaches no output")));
    }
  }

  // The programs for which a probe reported a cache key and no code. Their keys would compare equal
  // whatever the compiler does.
  static Names ProgramsWithoutCode(const RunTrace& trace) {
    const CodeByKey code(trace);
    Names programs;
    for (const InProcessCompile& compile : trace.compiles) {
      if (code.HasOnlyKeys(compile) && code.TakenBy(compile).empty())
        programs.insert(compile.program.name);
    }
    return programs;
  }

  void AddProbeFailures() {
    const bool compares_code = rules_.by_default() || rules_.sources_only();
    std::set<std::pair<bool, std::string>, std::greater<>> failures;
    Names without_code;
    Names uncompiled;
    for (const auto& [run, outputs] : runs_) {
      for (const Reports::Failure& failure : run.reports.failures)
        failures.emplace(failure.essential && compares_code, failure.what);
      uncompiled.insert(run.reports.uncompiled.begin(), run.reports.uncompiled.end());
      if (compares_code) without_code.merge(ProgramsWithoutCode(run.trace));
    }
    constexpr std::string_view kRemedy =
        "correct the probe, or have the command write its code to files and name those with "
        "--output";
    for (const auto& [hides, what] : failures | std::views::take(kMostProbeFailures)) {
      gaps_.push_back(hides ? HidingGap(Gap::PROBE_FAILED, what, kRemedy)
                            : HarmlessGap(Gap::PROBE_FAILED, what));
    }
    for (const std::string& what : uncompiled | std::views::take(kMostProbeFailures))
      gaps_.push_back(HidingGap(Gap::NOT_COMPARED, what,
                                "leave that target out, or run the script on such a card"));
    if (!without_code.empty()) {
      gaps_.push_back(HidingGap(
          Gap::PROBE_FAILED,
          absl::StrCat("the probe saw a cache key but no code for ", SomeOf(without_code)),
          kRemedy));
    }
  }

  // The tests in which some compilation gave a result in this run.
  static Names TestsThatCompiled(const RunTrace& trace) {
    Names tests;
    for (int index = 0; index < trace.node_count(); ++index) {
      if (!trace.node(index).writes.empty() && !trace.ExitedBadly(index) &&
          Unit(trace, index).IsCompilation())
        tests.insert(TestOf(trace, index));
    }
    return tests;
  }

  void AddTests(const Names& excused) {
    Names failed;
    Names skipped;
    std::string runner;
    // In how many runs each test passed, or compiled something before it failed.
    std::map<std::string, int> useful_runs;
    for (const auto& [run, outputs] : runs_) {
      if (run.reports.suite) runner = run.reports.suite->runner;
      const Names compiled = run.reports.suite ? TestsThatCompiled(run.trace) : Names();
      for (const auto& [test, outcome] : run.reports.tests) {
        if (outcome == TestOutcome::kFailed && !excused.contains(test)) failed.insert(test);
        if (outcome == TestOutcome::kSkipped) skipped.insert(test);
        if (outcome == TestOutcome::kPassed || compiled.contains(test)) ++useful_runs[test];
      }
    }
    Names early;
    Names late;
    for (const std::string& test : failed) (useful_runs[test] < 2 ? early : late).insert(test);
    if (!early.empty()) {
      gaps_.push_back(HidingGap(Gap::FAILED_TESTS,
                                absl::StrCat(Counted(early.size(), "test"),
                                             " failed before compiling anything: ", SomeOf(early)),
                                "mend or deselect those tests"));
    }
    if (!late.empty()) {
      gaps_.push_back(HarmlessGap(
          Gap::FAILED_TESTS,
          absl::StrCat(Counted(late.size(), "test"),
                       " failed after compiling, or only in some runs: ", SomeOf(late))));
    }
    if (!skipped.empty()) {
      gaps_.push_back(HarmlessGap(Gap::SKIPPED_TESTS,
                                  absl::StrCat(runner, " skipped ", Counted(skipped.size(), "test"),
                                               ": ", SomeOf(skipped))));
    }
  }

  void AddUncomparedFiles() {
    if (!rules_.lone_outputs().empty()) {
      gaps_.push_back(
          HidingGap(Gap::NOT_COMPARED,
                    absl::StrCat("tests did not end alike in all runs, so only one run wrote ",
                                 SomeOf(rules_.lone_outputs())),
                    "mend the flaky tests, or raise --runs"));
    }
    if (!rules_.by_default() || runs_.empty()) return;
    if (const Names others = rules_.LeftOut(runs_[0].run); !others.empty()) {
      gaps_.push_back(HarmlessGap(Gap::NOT_COMPARED,
                                  absl::StrCat("written but not compared: ", SomeOf(others)),
                                  "name them with --output"));
    }
    AddStandardOutput();
  }

  void AddStandardOutput() {
    const RunRecord& first = runs_[0].run;
    if (runs_[0].outputs.contains("-") || first.reports.suite) return;
    const auto differs = [&](const Success& each) {
      return !each.run.files.at("-").SameAs(first.files.at("-"));
    };
    const auto differs_in_words = [&](const Success& each) {
      return differs(each) && PrintedWords(first) != PrintedWords(each.run);
    };
    if (std::ranges::none_of(runs_, differs)) return;
    if (!rules_.IsIgnored("-", first.trace) && IsOneProgram(first.trace) &&
        std::ranges::any_of(runs_, differs_in_words)) {
      gaps_.push_back(HidingGap(
          Gap::NOT_COMPARED, "standard output differs between runs in more than its numbers",
          "compare it with --output -, or if it is a log, leave it out with --ignore -"));
    } else {
      gaps_.push_back(HarmlessGap(Gap::NOT_COMPARED,
                                  "standard output differs between runs, and was taken for a log",
                                  "compare it with --output -"));
    }
  }

  const OutputRules& rules_;
  const std::span<const Run> all_runs_;
  std::vector<Success> runs_;
  std::vector<Gap> gaps_;
};

}  // namespace

std::set<std::string> OutsideCalls(const RunTrace& trace) {
  Names calls;
  for (const SocketAddress& address : trace.called) {
    // A server may listen on all addresses, and a path may be relative.
    const auto answers = [&](const SocketAddress& own) {
      return own.port == address.port &&
             (own.port != 0 || BaseName(own.name) == BaseName(address.name));
    };
    if (!IsSystemService(address) && std::ranges::none_of(trace.served, answers))
      calls.insert(address.Text());
  }
  return calls;
}

std::vector<Gap> FindGaps(const OutputRules& rules, std::span<const Run> runs,
                          const std::set<std::string>& excused_tests) {
  return GapFinder(rules, runs).Find(excused_tests);
}

}  // namespace lockstep::engine
