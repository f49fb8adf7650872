#include "compiler_core/workflows/targets/merge.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "compiler_core/judge/judge.h"
#include "compiler_core/probes/pipelines/faults.h"
#include "compiler_core/workflows/common/merging.h"
#include "compiler_core/workflows/targets/requests.h"
#include "findings/order.h"

namespace lockstep::engine {
namespace {

using v1::Check;

void AddResult(const TargetResult& result, Check& whole) {
  const Check& own = result.check;
  v1::Target& target = *whole.add_targets() = result.product.code;
  target.set_name(result.name());
  target.set_verdict(own.verdict());
  target.set_summary(own.summary());
  *target.mutable_command() = own.command();
  AddRunsAndHost(own, whole);
  for (v1::FailedTest test : own.failed_tests()) {
    test.set_reason(
        absl::StrCat("for ", result.name(), test.reason().empty() ? "" : ": ", test.reason()));
    *whole.add_failed_tests() = std::move(test);
  }
  AddTarget(own, result.name(), result.file, result.first_run, whole);
}

// Each note is given once, with the names of its targets in front unless it holds for all of them.
void AddNotes(std::span<const TargetResult> results, Check& whole) {
  std::vector<std::string> notes;
  std::map<std::string, std::vector<std::string>> targets;
  for (const TargetResult& result : results) {
    std::vector<std::string> own(result.check.notes().begin(), result.check.notes().end());
    std::ranges::transform(result.product.notes, std::back_inserter(own), ValidUtf8);
    for (const std::string& note : own) {
      if (targets[note].empty()) notes.push_back(note);
      targets[note].push_back(result.name());
    }
  }
  for (const std::string& note : notes) {
    whole.add_notes(targets[note].size() == results.size()
                        ? note
                        : absl::StrCat(absl::StrJoin(targets[note], ", "), ": ", note));
  }
}

// A command that fails for one target and succeeds for another is a difference between the two.
void AddFailuresOfSome(std::span<const TargetResult> results, Check& whole,
                       std::vector<v1::Finding>& across) {
  const auto good =
      std::ranges::find_if(results, [](const TargetResult& each) { return each.product.run >= 0; });
  if (good == results.end()) return;
  for (const v1::Finding& failure : whole.findings()) {
    const auto failed = std::ranges::find(results, failure.targets(0), &TargetResult::name);
    if (failed->check.verdict() != Check::COMPILE_FAILED) continue;
    if (!IsMeantFor(whole.request(), failure.unit(), failed->name())) {
      whole.add_notes(absl::StrCat(failure.unit(), " is not meant for ", failed->name(),
                                   ", but the command stops there: have it skip that unit"));
      continue;
    }
    v1::Finding& finding = across.emplace_back(failure);
    finding.set_kind(v1::Finding::TARGETS_DIFFER);
    finding.set_pending(false);
    if (finding.remedy().empty()) finding.set_remedy(AdviceOnError(failure.message()));
    if (const auto line = FirstRejectedLine(failure.message(), whole.directory(), whole.root());
        line && finding.rejected_lines().empty()) {
      finding.set_site(ValidUtf8(line->site));
      finding.add_rejected_lines(ValidUtf8(absl::StrCat(line->site, ": ", line->code)));
    }
    // Each target may have sources of its own, so the others need not have seen this unit.
    const auto compiled = std::ranges::find_if(results, [&](const TargetResult& each) {
      return std::ranges::any_of(each.product.compilations, [&](const auto& entry) {
        return std::ranges::count(entry.second, failure.unit(), &Product::Compilation::name) != 0;
      });
    });
    const TargetResult& other = compiled != results.end() ? *compiled : *good;
    finding.set_stage_detail(
        compiled != results.end()
            ? absl::StrCat("it compiles for ", other.name(), ", and fails for ", failed->name())
            : absl::StrCat("it fails for ", failed->name(), ", and the command succeeds for ",
                           other.name()));
    finding.add_targets(other.name());
    finding.add_witnesses(other.first_run + other.product.run);
  }
  // A finding that only says that the input was rejected would repeat the finding across targets.
  auto& all = *whole.mutable_findings();
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const v1::Finding& each) {
                             return each.kind() == v1::Finding::INPUT_REJECTED && !each.pending() &&
                                    IsMeantFor(whole.request(), each.unit(), each.targets(0));
                           }),
            all.end());
}

void Decide(std::span<const TargetResult> results, Check& whole) {
  std::vector<PartRuling> parts;
  for (const TargetResult& result : results) {
    PartRuling& part = parts.emplace_back(RulingOf(result.name(), result.check, result.name()));
    // A built-in pipeline's intermediate files are no outputs, and not worth a mention.
    std::erase_if(part.ruling.gaps, [&](const Gap& gap) {
      return !whole.request().source().empty() && gap.kind() == Gap::NOT_COMPARED &&
             !gap.hides_output();
    });
    if (result.why_not_inspected.empty()) continue;
    // A hazard is only a warning, so this gap can hide a failure only under --strict.
    Gap& gap = part.ruling.gaps.emplace_back();
    gap.set_kind(Gap::PROBE_FAILED);
    gap.set_what(
        ValidUtf8("the hazards of a port were not looked for: " + result.why_not_inspected));
    gap.set_hides_output(whole.request().strict());
    gap.set_allowed(std::ranges::count(whole.request().allow_gaps(), gap.kind()) != 0);
    gap.add_targets(result.name());
  }
  const std::string agreement =
      results.size() == 1 && parts[0].ruling.verdict == Check::DETERMINISTIC
          ? absl::StrCat(parts[0].label, ": ", parts[0].ruling.summary)
          : absl::StrCat(results.size() == 1 ? parts[0].label
                                             : absl::StrCat("each of ", results.size(), " targets"),
                         " gave the same in all its runs");
  const auto mismatch = std::ranges::find_if(whole.findings(), [&](const v1::Finding& each) {
    const bool warns =
        each.kind() == v1::Finding::NUMERICS_DIFFER || each.kind() == v1::Finding::PORT_HAZARD;
    return each.kind() == v1::Finding::TARGETS_DIFFER || (warns && whole.request().strict());
  });
  if (mismatch != whole.findings().end()) {
    std::string summary = mismatch->kind() == v1::Finding::NUMERICS_DIFFER
                              ? "the floating-point modes differ"
                              : mismatch->stage_detail();
    if (mismatch->kind() != v1::Finding::TARGETS_DIFFER) summary += ", and --strict is set";
    parts.push_back({mismatch->unit(), {Check::TARGETS_DIFFER, summary}});
  }
  Combine(parts, Split::kSameWork, agreement).WriteTo(whole);
}

}  // namespace

void AddRunsAndHost(const Check& own, Check& whole) {
  whole.mutable_runs()->MergeFrom(own.runs());
  whole.mutable_host()->insert(own.host().begin(), own.host().end());
  whole.mutable_inputs()->insert(own.inputs().begin(), own.inputs().end());
  whole.mutable_toolchain()->insert(own.toolchain().begin(), own.toolchain().end());
  if (whole.isolation().empty() && !own.isolation().empty()) {
    whole.set_root(own.root());
    whole.set_isolation(own.isolation());
    *whole.mutable_varied() = own.varied();
  } else if (!own.isolation().empty()) {
    const auto was_held = [&](const std::string& name) {
      return std::ranges::count(own.varied(), name) == 0;
    };
    auto& varied = *whole.mutable_varied();
    varied.erase(std::remove_if(varied.begin(), varied.end(), was_held), varied.end());
  }
}

void AddTarget(Check own, const std::string& target, const std::string& file, int first_run,
               Check& whole) {
  for (v1::Finding& finding : *own.mutable_findings()) {
    finding.clear_targets();
    finding.add_targets(target);
    // The steps of a built-in pipeline are named after intermediate files that the user never
    // sees, so the source stands for them.
    if (!file.empty() && finding.variants().empty()) {
      finding.set_unit(ValidUtf8(file));
      finding.clear_units();
      finding.add_units(finding.unit());
    }
  }
  AddPart(own, first_run, Work::kDistinct, whole);
}

Check MergeTargets(Check outline, std::span<const TargetResult> results,
                   std::vector<v1::Finding> across) {
  Check whole = std::move(outline);
  for (const TargetResult& result : results) AddResult(result, whole);
  AddNotes(results, whole);
  AddFailuresOfSome(results, whole, across);
  whole.mutable_findings()->Add(across.begin(), across.end());
  findings::Sort(whole);
  for (v1::Fork& fork : FindForks(results)) *whole.add_forks() = std::move(fork);
  Decide(results, whole);
  return whole;
}

}  // namespace lockstep::engine
