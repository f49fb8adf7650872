#pragma once

// The rules of evidence.
//
// A check is NONDETERMINISTIC if two of its runs differ in an output or in whether they succeeded.
// That needs no more than those two runs, so gaps do not weaken it. A pass needs much more: at
// least two runs that succeeded and agree, something in them that was worth comparing, and no gap
// that could hide a difference. Judge decides this for the runs of one command. It gives the
// verdict of the first row that applies:
//
//     There are fewer than two runs                               ERROR
//     The command read a standard input that it was not given     INCOMPLETE
//     The runs do not agree (model/observation.h)                 NONDETERMINISTIC
//     All runs failed                                             COMPILE_FAILED
//     The ranks of a launch were compared, and differ             NONDETERMINISTIC
//     A test suite stopped before its end                         ERROR
//     There is no output, or one that the user named is missing   NOTHING_COMPARED
//     The user named no outputs, and all are empty                NOTHING_COMPARED
//     Ranks were to be compared, and share no program             NOTHING_COMPARED
//     There is a warning, and --strict is set                     NONDETERMINISTIC
//     A gap could hide a difference                               INCOMPLETE
//     Otherwise                                                   DETERMINISTIC
//
// A gap of a kind that the user allowed does not count. Combine gives the verdict of a check that
// is made of several: targets, shards or hosts.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/model/gap.h"
#include "compiler_core/model/observation.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// What --ranks found.
struct RankFacts {
  // How many ranks compiled something, and how many programs at least two of them compiled.
  size_t ranks = 0;
  size_t shared_programs = 0;
  // The names of the programs whose code differs in more than the rank's own number.
  std::set<std::string> differing;
};

// All that is known once the runs of one command have ended.
struct Facts {
  std::vector<Observation> runs;
  std::vector<Gap> gaps;
  std::set<Gap::Kind> allowed_gaps;
  // The user named the outputs, so even empty ones are meant to be compared.
  bool outputs_are_named = false;
  // Some of the outputs that the user named were never written.
  bool lacks_named_output = false;
  // The summary to give if there is nothing to compare, or a named output is missing.
  std::string why_no_output;
  // Not empty if a suite stopped before it had reached all its tests: the summary to give then.
  std::string why_unfinished;
  // Not empty under --strict if there is a warning: what it warns of.
  std::string failing_warning;
  std::optional<RankFacts> ranks;
};

// A verdict with its reasons.
struct Ruling {
  // Replaces the check's verdict, summary and gaps.
  void WriteTo(v1::Check& check) const;

  v1::Check::Verdict verdict = v1::Check::ERROR;
  std::string summary;
  // Without repeats. The gaps that keep the check from passing come first.
  std::vector<Gap> gaps;
};

Ruling Judge(const Facts& facts);

// The verdict of one part of a check.
struct PartRuling {
  // Goes before the part's summary if the part decides the whole, such as "sm_90" or "on node7".
  std::string label;
  Ruling ruling;
};

// Reads a finished check. With a `target`, its gaps are marked as that target's.
PartRuling RulingOf(std::string label, const v1::Check& part, const std::string& target = "");

enum class Split : uint8_t {
  kSameWork,     // Each part does all the work, so each has to have compared something.
  kSharedTests,  // Each part has some of a suite's tests, and those may compile nothing.
};

// The worst of the parts' verdicts, with all their gaps. If none is worse than INCOMPLETE, the
// summary begins with `agreement`.
Ruling Combine(std::span<const PartRuling> parts, Split split, const std::string& agreement);

}  // namespace lockstep::engine
