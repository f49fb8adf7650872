#include "client/report/wording.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace lockstep::client {

using v1::Check;
using v1::Finding;

std::string VerdictName(Check::Verdict verdict) {
  if (verdict == Check::VERDICT_UNSPECIFIED) return "RUNNING";
  if (!Check::Verdict_IsValid(verdict)) return absl::StrCat("VERDICT_", static_cast<int>(verdict));
  return Check::Verdict_Name(verdict);
}

int ExitCode(Check::Verdict verdict) {
  switch (verdict) {
    case Check::DETERMINISTIC:
      return 0;
    case Check::NONDETERMINISTIC:
    case Check::TARGETS_DIFFER:
      return 1;
    case Check::NOTHING_COMPARED:
    case Check::INCOMPLETE:
      return 3;
    default:
      return 2;
  }
}

bool HasCompared(const Check& check) {
  return ExitCode(check.verdict()) <= 1 || check.verdict() == Check::INCOMPLETE;
}

bool HasBlockingGap(const Check& check) {
  return check.verdict() == Check::INCOMPLETE || std::ranges::any_of(check.gaps(), BlocksPass);
}

std::string_view KindInWords(Finding::Kind kind) {
  switch (kind) {
    case Finding::OUTPUT_DIFFERS:
      return "the result differs between runs";
    case Finding::INPUT_REJECTED:
      return "a stage refused its input";
    case Finding::INVALID_IR:
      return "a stage produced invalid IR";
    case Finding::TARGETS_DIFFER:
      return "the targets differ";
    case Finding::RECONVERGED:
      return "the IR differs between runs, but the output does not";
    case Finding::LATENT:
      return "the result differs only under a forced order";
    case Finding::NUMERICS_DIFFER:
      return "the targets use different floating-point modes";
    case Finding::PORT_HAZARD:
      return "the code may not work alike for both vendors";
    case Finding::KEY_COLLISION:
      return "one cache key maps to different code";
    case Finding::RANKS_DIFFER:
      return "the ranks compile different code";
    case Finding::RANK_SPECIFIC:
      return "a rank has code of its own";
    case Finding::CRASHED:
      return "a stage crashed";
    default:
      return "a kind of finding that this version does not know";
  }
}

std::string_view CauseInWords(Finding::Cause cause) {
  switch (cause) {
    case Finding::UNKNOWN:
      return "unknown";
    case Finding::HEAP_ORDER:
      return "order of heap addresses";
    case Finding::HASH_SEED:
      return "Python's hash seed";
    case Finding::PROCESS_ID:
      return "process id";
    case Finding::TIME:
      return "the clock";
    case Finding::RANDOM:
      return "random numbers";
    case Finding::THREADS:
      return "order of processes or threads";
    case Finding::BUILD_PATH:
      return "build path";
    case Finding::FILE_TIME:
      return "modification times of inputs";
    case Finding::DIRECTORY_ORDER:
      return "order of directory listings";
    case Finding::LOCALE:
      return "locale or time zone";
    case Finding::ENVIRONMENT:
      return "host, user or environment";
    case Finding::COMPILE_ORDER:
      return "what was compiled earlier";
    case Finding::BLOCK_ORDER:
      return "order of basic blocks";
    case Finding::AUTOTUNE:
      return "the autotuner's timings";
    case Finding::UNINITIALISED_MEMORY:
      return "uninitialised memory";
    case Finding::ELAPSED_TIME:
      return "elapsed time";
    case Finding::CPU_COUNT:
      return "number of CPUs";
    case Finding::CPU_MODEL:
      return "model of the CPU";
    case Finding::MEMORY_SIZE:
      return "size of the machine's memory";
    case Finding::INODE:
      return "inode numbers";
    case Finding::LEFTOVER_STATE:
      return "what an earlier build left behind";
    default:
      return "a cause that this version does not know";
  }
}

std::string CausesInWords(const Finding& finding) {
  std::string text(CauseInWords(finding.cause()));
  if (finding.address() == Finding::STACK) text = "addresses on the stack";
  if (finding.address() == Finding::LIBRARIES) text = "addresses in shared libraries";
  if (finding.address() == Finding::EXECUTABLE) text = "addresses in the executable";
  if (finding.address() == Finding::LEFT_TO_SYSTEM) text = "addresses that only the system moves";
  for (const int cause : finding.other_causes())
    absl::StrAppend(&text, " and ", CauseInWords(static_cast<Finding::Cause>(cause)));
  if (finding.tool().starts_with("perl")) absl::StrReplaceAll({{"Python's", "Perl's"}}, &text);
  return text;
}

std::string Headline(const Finding& finding) {
  std::string line(KindInWords(finding.kind()));
  if (!finding.stage().empty()) absl::StrAppend(&line, ": ", finding.stage());
  if (!finding.unit().empty()) absl::StrAppend(&line, " in ", finding.unit());
  return OneLine(line);
}

// With "+" if the checkout had changes.
std::string ShortCommit(const Check& check) {
  const std::string& commit = check.request().origin().commit();
  return commit.empty() ? "-"
                        : OneLine(commit.substr(0, 7)) + (commit.ends_with("-dirty") ? "+" : "");
}

std::string Subject(const Check& check) {
  if (!check.suite().empty()) return OneLine(check.suite());
  const std::vector<std::string> command(check.command().begin(), check.command().end());
  return OneLine(ShellQuote(command));
}

// GitHub's runners treat "##[" anywhere in a job's output as a command, and "::" at the start of a
// line, even after spaces.
std::string EscapeCiCommands(std::string_view line) {
  std::string text = absl::StrReplaceAll(line, {{"##[", "##\\["}});
  const size_t colons = text.find("::");
  const auto is_visible = [](char c) { return absl::ascii_isgraph(c); };
  if (colons != std::string::npos &&
      std::none_of(text.begin(), text.begin() + static_cast<ptrdiff_t>(colons), is_visible))
    text.insert(colons, "\\");
  return text;
}

void AddRow(std::string& rows, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  const std::string printable = Printable(text);
  for (const std::string_view line : absl::StrSplit(printable, '\n')) {
    if (!line.empty() || !label.empty())
      absl::StrAppendFormat(&rows, "  %-9s%s", label, EscapeCiCommands(line));
    rows += '\n';
    label = "";
  }
}

std::string OneLine(std::string_view text, size_t most) {
  constexpr std::string_view kEllipsis = "...";
  std::string line =
      EscapeCiCommands(absl::StrReplaceAll(Printable(text), {{"\n", "\\n"}, {"\t", " "}}));
  size_t characters = 0;
  size_t cut = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if ((line[i] & 0xc0) == 0x80) continue;  // Not a character's first byte.
    if (characters + kEllipsis.size() <= most) cut = i;
    if (++characters > most) return absl::StrCat(line.substr(0, cut), kEllipsis);
  }
  return line;
}

}  // namespace lockstep::client
