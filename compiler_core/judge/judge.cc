#include "compiler_core/judge/judge.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "proto/messages.h"

namespace lockstep::engine {
namespace {

using v1::Check;

std::string Spoken(const std::string& output) { return output == "-" ? "standard output" : output; }

// Joins equal gaps, and sorts them: those that block a pass, then allowed ones, then harmless ones.
std::vector<Gap> InOrder(std::span<const Gap> gaps) {
  std::vector<Gap> distinct;
  for (const Gap& gap : gaps) {
    const auto same = std::ranges::find_if(distinct, [&](const Gap& each) {
      return each.kind() == gap.kind() && each.what() == gap.what() &&
             each.hides_output() == gap.hides_output();
    });
    if (same == distinct.end()) {
      distinct.push_back(gap);
      continue;
    }
    for (const std::string& target : gap.targets()) {
      if (std::ranges::count(same->targets(), target) == 0) same->add_targets(target);
    }
  }
  std::ranges::stable_sort(distinct, {}, [](const Gap& gap) {
    return std::pair(!BlocksPass(gap), !gap.hides_output());
  });
  return distinct;
}

// The verdict for runs that agree and were worth comparing. `gaps` are in order.
Ruling PassUnlessBlocked(const std::string& agreement, std::vector<Gap> gaps) {
  const size_t blocking = std::ranges::count_if(gaps, BlocksPass);
  if (blocking == 0) return {Check::DETERMINISTIC, agreement, std::move(gaps)};
  std::string summary = absl::StrCat(agreement, ", but ", gaps[0].what());
  if (blocking > 1) absl::StrAppend(&summary, " (and ", Counted(blocking - 1, "more gap"), ")");
  return {Check::INCOMPLETE, summary, std::move(gaps)};
}

// Such as "2 of 9 programs", if only results of in-process compiles differ.
std::optional<std::string> ShareOfPrograms(std::span<const Observation> runs,
                                           const std::set<std::string>& differing) {
  std::set<std::string> all;
  std::set<std::string> affected;
  for (const Observation& run : runs) {
    for (const auto& [name, artifact] : run.artifacts) {
      if (!artifact.program.empty()) all.insert(artifact.program);
      if (differing.contains(name)) affected.insert(artifact.program);
    }
  }
  if (affected.contains("")) return std::nullopt;
  return absl::StrCat(affected.size(), " of ", Counted(all.size(), "program"));
}

std::string DescribeDisagreement(std::span<const Observation> runs) {
  const size_t failures = std::ranges::count(runs, false, &Observation::succeeded);
  if (failures != 0)
    return absl::StrCat("the command failed in ", failures, " of ", runs.size(), " runs");
  const std::set<std::string> differing = DifferingArtifacts(runs);
  if (const std::optional<std::string> programs = ShareOfPrograms(runs, differing))
    return absl::StrCat(runs.size(), " runs differ in ", *programs);
  if (differing.size() != 1)
    return absl::StrCat(runs.size(), " runs differ in ", SomeOf(differing));
  const std::string& name = *differing.begin();
  std::set<Artifact> versions;
  size_t written = 0;
  for (const Observation& run : runs) {
    if (!run.artifacts.contains(name)) continue;
    ++written;
    versions.insert(run.artifacts.at(name));
  }
  if (written != runs.size())
    return absl::StrCat("only ", written, " of ", runs.size(), " runs wrote ", Spoken(name));
  return absl::StrCat(runs.size(), " runs gave ", versions.size(), " different ", Spoken(name));
}

// Why agreeing runs prove nothing, if that is so.
std::optional<std::string> WhyNothingCompared(const Facts& facts) {
  const auto& artifacts = facts.runs[0].artifacts;
  if (artifacts.empty() || facts.lacks_named_output) return facts.why_no_output;
  std::set<std::string> empty;
  for (const auto& [name, artifact] : artifacts) {
    if (artifact.size == 0) empty.insert(name);
  }
  if (facts.outputs_are_named || empty.size() != artifacts.size()) return std::nullopt;
  return absl::StrCat("the command wrote only empty files: ", SomeOf(empty));
}

}  // namespace

void Ruling::WriteTo(Check& check) const {
  check.set_verdict(verdict);
  check.set_summary(ValidUtf8(summary));
  check.mutable_gaps()->Assign(gaps.begin(), gaps.end());
}

Ruling Judge(const Facts& facts) {
  std::vector<Gap> gaps = facts.gaps;
  for (Gap& gap : gaps) gap.set_allowed(facts.allowed_gaps.contains(gap.kind()));
  gaps = InOrder(gaps);
  const size_t runs = facts.runs.size();
  if (runs < 2) return {Check::ERROR, "a verdict takes at least two runs", gaps};

  // Runs that lacked their input show nothing about the command, whatever they gave.
  for (const Gap& gap : gaps) {
    if (gap.kind() == Gap::STANDARD_INPUT && BlocksPass(gap))
      return {Check::INCOMPLETE, gap.what(), gaps};
  }
  if (!Agree(facts.runs)) return {Check::NONDETERMINISTIC, DescribeDisagreement(facts.runs), gaps};
  if (!facts.runs[0].succeeded)
    return {Check::COMPILE_FAILED, absl::StrCat("the command failed in all ", runs, " runs"), gaps};
  if (facts.ranks && !facts.ranks->differing.empty()) {
    return {Check::NONDETERMINISTIC,
            absl::StrCat("the ", facts.ranks->ranks, " ranks of one launch differ in ",
                         SomeOf(facts.ranks->differing)),
            gaps};
  }
  if (!facts.why_unfinished.empty()) return {Check::ERROR, facts.why_unfinished, gaps};
  if (const std::optional<std::string> reason = WhyNothingCompared(facts))
    return {Check::NOTHING_COMPARED, *reason, gaps};
  if (facts.ranks && facts.ranks->shared_programs == 0) {
    return {Check::NOTHING_COMPARED,
            "--ranks found no program that two ranks compiled on this machine", gaps};
  }

  const auto& artifacts = facts.runs[0].artifacts;
  const std::string agreement =
      absl::StrCat(runs, " runs gave the same ",
                   artifacts.size() == 1 ? Spoken(artifacts.begin()->first)
                                         : Counted(artifacts.size(), "output"),
                   facts.ranks ? absl::StrCat(", and ", facts.ranks->ranks, " ranks agree on ",
                                              Counted(facts.ranks->shared_programs, "program"))
                               : "");
  if (facts.failing_warning.empty()) return PassUnlessBlocked(agreement, std::move(gaps));
  return {Check::NONDETERMINISTIC,
          absl::StrCat(agreement, ", but ", facts.failing_warning, " and --strict is set"), gaps};
}

PartRuling RulingOf(std::string label, const Check& part, const std::string& target) {
  PartRuling result{std::move(label),
                    {part.verdict(), part.summary(), {part.gaps().begin(), part.gaps().end()}}};
  for (Gap& gap : result.ruling.gaps) {
    if (!target.empty()) gap.add_targets(target);
  }
  return result;
}

Ruling Combine(std::span<const PartRuling> parts, Split split, const std::string& agreement) {
  std::vector<Gap> gaps;
  for (const PartRuling& part : parts)
    std::ranges::copy(part.ruling.gaps, std::back_inserter(gaps));
  gaps = InOrder(gaps);
  const auto verdict_of = [](const PartRuling& part) { return part.ruling.verdict; };
  const auto follow = [&](const PartRuling& part) {
    return Ruling{part.ruling.verdict, absl::StrCat(part.label, ": ", part.ruling.summary), gaps};
  };
  for (const Check::Verdict verdict :
       {Check::NONDETERMINISTIC, Check::TARGETS_DIFFER, Check::ERROR, Check::COMPILE_FAILED}) {
    const auto part = std::ranges::find(parts, verdict, verdict_of);
    if (part != parts.end()) return follow(*part);
  }
  const bool may_be_idle =
      split == Split::kSharedTests && std::ranges::any_of(parts, RunsAgreed, verdict_of);
  for (const PartRuling& part : parts) {
    const Ruling& own = part.ruling;
    if (own.verdict == Check::DETERMINISTIC) continue;
    if (own.verdict == Check::NOTHING_COMPARED && may_be_idle) continue;
    // An INCOMPLETE part makes the whole INCOMPLETE below, through its gaps. If it lists no
    // blocking gap, it must still keep the whole from passing.
    if (own.verdict != Check::INCOMPLETE || std::ranges::none_of(own.gaps, BlocksPass))
      return follow(part);
  }
  if (parts.empty()) return {Check::ERROR, "the check has no parts"};
  return PassUnlessBlocked(agreement, std::move(gaps));
}

}  // namespace lockstep::engine
