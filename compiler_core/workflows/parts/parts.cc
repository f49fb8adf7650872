#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/engine.h"
#include "compiler_core/judge/judge.h"
#include "proto/messages.h"

namespace lockstep::engine {
namespace {

using v1::Check;

constexpr uint32_t kMostParts = 256;
constexpr size_t kMostBytesOfParts = size_t{16} << 20;
constexpr uint32_t kUsualRuns = 4;

template <typename List, typename Key>
void AddNew(const List& more, List& list, Key key) {
  for (const auto& item : more) {
    if (std::ranges::count(list, key(item), key) == 0) *list.Add() = item;
  }
}

std::string IdentityOf(const v1::Finding& finding) {
  return absl::StrCat(finding.kind(), " ", finding.cause(), " ", finding.stage(), "\n",
                      finding.site(), "\n", absl::StrJoin(finding.units(), "\n"),
                      absl::StrJoin(finding.variants(), "\n"),
                      absl::StrJoin(finding.targets(), " "));
}

class Merger {
 public:
  Merger(const v1::CheckRequest& request, std::span<const Check> parts, BlobReader blobs,
         CheckSink& sink)
      : request_(request), parts_(parts), blobs_(blobs), sink_(sink), whole_(parts[0]) {}

  absl::StatusOr<Check> Merge() && {
    for (const Check& part : parts_.subspan(1)) {
      RETURN_IF_ERROR(by_tests() ? AddTests(part) : AddRuns(part));
      AddNew(part.notes(), *whole_.mutable_notes(), std::identity());
      AddNew(part.workers(), *whole_.mutable_workers(), std::identity());
      AddNew(part.failed_tests(), *whole_.mutable_failed_tests(), std::mem_fn(&v1::FailedTest::id));
      AddNew(part.request().hidden(), *whole_.mutable_request()->mutable_hidden(), std::identity());
      whole_.mutable_experiments()->MergeFrom(part.experiments());
    }
    if (request_.workers() != 0) RemoveNote(kTwoRunsNote, whole_);
    std::ranges::stable_partition(*whole_.mutable_findings(),
                                  [](const v1::Finding& each) { return !IsWarning(each.kind()); });
    Decide();
    const bool each_has_result = whole_.verdict() != Check::NONDETERMINISTIC &&
                                 whole_.verdict() != Check::TARGETS_DIFFER &&
                                 whole_.verdict() != Check::ERROR;
    if (!by_tests() && each_has_result) RETURN_IF_ERROR(CompareParts());
    return std::move(whole_);
  }

 private:
  bool by_tests() const { return request_.split_tests() != 0; }

  void AddFindings(const Check& part, int first_run) {
    auto findings = part.findings();
    for (v1::Finding& finding : findings) {
      for (uint32_t& witness : *finding.mutable_witnesses()) witness += first_run;
      // Witnesses are repeated by their place among the runs, which another host's do not have.
      if (request_.hosts() != 0) finding.set_pending(false);
    }
    AddNew(findings, *whole_.mutable_findings(), IdentityOf);
  }

  absl::Status AddRuns(const Check& part) {
    AddFindings(part, whole_.runs_size());
    whole_.mutable_runs()->MergeFrom(part.runs());
    whole_.set_tests_unreached(std::max(whole_.tests_unreached(), part.tests_unreached()));
    return absl::OkStatus();
  }

  // Run N of every part has the same conditions, so together they are run N of the whole.
  absl::Status AddTests(const Check& part) {
    AddFindings(part, 0);
    for (int index = 0; index < part.runs_size(); ++index) {
      const v1::Run& more = part.runs(index);
      if (index == whole_.runs_size()) {
        *whole_.add_runs() = more;
        continue;
      }
      v1::Run& run = *whole_.mutable_runs(index);
      run.mutable_outputs()->MergeFrom(more.outputs());
      run.mutable_attachments()->MergeFrom(more.attachments());
      run.set_exit_code(more.outputs().empty() ? run.exit_code()
                                               : std::max(run.exit_code(), more.exit_code()));
      run.set_seconds(std::max(run.seconds(), more.seconds()));
      run.set_cpu_seconds(run.cpu_seconds() + more.cpu_seconds());
      run.clear_worker();
      if (run.trace().empty() || more.trace().empty()) continue;
      // One serialised message after another is their merger.
      ASSIGN_OR_RETURN(const std::string first, blobs_(run.trace()));
      ASSIGN_OR_RETURN(const std::string second, blobs_(more.trace()));
      ASSIGN_OR_RETURN(*run.mutable_trace(), sink_.Keep(first + second));
    }
    whole_.set_units_compared(whole_.units_compared() + part.units_compared());
    whole_.set_stages_compared(whole_.stages_compared() + part.stages_compared());
    whole_.set_outputs_compared(whole_.outputs_compared() + part.outputs_compared());
    whole_.set_tests_run(whole_.tests_run() + part.tests_run());
    whole_.set_tests_skipped(whole_.tests_skipped() + part.tests_skipped());
    whole_.set_tests_unreached(whole_.tests_unreached() + part.tests_unreached());
    return absl::OkStatus();
  }

  void Decide() {
    std::vector<PartRuling> rulings;
    for (const Check& part : parts_) rulings.push_back(RulingOf("on " + part.workers(0), part));
    const std::string runs =
        by_tests() ? absl::StrCat("the runs of ", parts_.size(), " shards")
                   : absl::StrCat(
                         whole_.runs_size(), " runs on ",
                         Counted(whole_.workers_size(), request_.hosts() != 0 ? "host" : "worker"));
    Combine(rulings, by_tests() ? Split::kSharedTests : Split::kSameWork,
            absl::StrCat(runs, " gave the same ", Counted(whole_.outputs_compared(), "output")))
        .WriteTo(whole_);
  }

  // Each part agrees with itself.
  absl::Status CompareParts() {
    int first_run = parts_[0].runs_size();
    for (const Check& part : parts_.subspan(1)) {
      ASSIGN_OR_RETURN(std::optional<v1::Finding> finding, Difference(part));
      if (finding) {
        AddWitnesses(first_run, *finding);
        whole_.set_verdict(Check::NONDETERMINISTIC);
        whole_.set_summary(absl::StrCat("the runs on ", parts_[0].workers(0), " and on ",
                                        part.workers(0), " differ in ", finding->unit()));
        whole_.mutable_findings()->Clear();
        *whole_.add_findings() = *std::move(finding);
        return absl::OkStatus();
      }
      first_run += part.runs_size();
    }
    return absl::OkStatus();
  }

  void AddWitnesses(int first_run, v1::Finding& finding) const {
    for (const int start : {0, first_run}) {
      const auto run = std::find_if(
          whole_.runs().begin() + start, whole_.runs().end(), [&](const v1::Run& each) {
            return finding.targets().empty() || each.target() == finding.targets(0);
          });
      if (run != whole_.runs().end()) finding.add_witnesses(run - whole_.runs().begin());
    }
  }

  absl::StatusOr<std::optional<v1::Finding>> Difference(const Check& part) {
    v1::Finding finding;
    finding.set_kind(v1::Finding::OUTPUT_DIFFERS);
    finding.set_pending(request_.workers() != 0);
    const bool both_agree = RunsAgreed(part.verdict()) && RunsAgreed(parts_[0].verdict());
    if (part.verdict() != parts_[0].verdict() && !both_agree) {
      finding.set_unit("the command's result");
      for (const Check* each : {parts_.data(), &part})
        finding.add_differences(absl::StrCat("on ", each->workers(0), ": ", each->summary()));
    } else if (both_agree && part.outputs_compared() != 0) {
      Check first = parts_[0];
      Check second = part;
      if (!whole_.failed_tests().empty()) KeepCommonOutputs(first, second);
      first.set_id(1);
      second.set_id(2);
      ASSIGN_OR_RETURN(const v1::Comparison comparison,
                       CompareChecks(first, second, request_.ulp(), blobs_));
      AddNew(comparison.notes(), *whole_.mutable_notes(), std::identity());
      if (!comparison.agree()) Describe(comparison, finding);
    }
    if (finding.unit().empty()) return std::nullopt;
    finding.add_units(finding.unit());
    return finding;
  }

  // A test may have failed in one part alone.
  static void KeepCommonOutputs(Check& first, Check& second) {
    for (const auto& [own, other] : {std::pair(&first, &second), {&second, &first}}) {
      std::set<std::string> paths;
      for (const v1::Run& run : other->runs()) {
        for (const v1::Output& output : run.outputs()) paths.insert(output.path());
      }
      for (v1::Run& run : *own->mutable_runs()) {
        auto& outputs = *run.mutable_outputs();
        outputs.erase(
            std::remove_if(outputs.begin(), outputs.end(),
                           [&](const v1::Output& each) { return !paths.contains(each.path()); }),
            outputs.end());
      }
    }
  }

  static void Describe(const v1::Comparison& comparison, v1::Finding& finding) {
    finding.set_unit(comparison.outputs(0).path());
    if (!comparison.outputs(0).target().empty())
      finding.add_targets(comparison.outputs(0).target());
    for (const v1::Comparison::Output& output : comparison.outputs())
      finding.add_outputs(output.path());
    if (!comparison.units().empty()) {
      finding.set_unit(comparison.units(0).name());
      finding.set_stage(comparison.units(0).stage());
    }
    finding.set_evidence("each worker's own runs agree");
    for (const v1::Comparison::Fact& fact : comparison.facts())
      finding.add_differences(absl::StrCat(fact.name(), "  ", fact.first(), " | ", fact.second()));
  }

  const v1::CheckRequest& request_;
  const std::span<const Check> parts_;
  const BlobReader blobs_;
  CheckSink& sink_;
  Check whole_;
};

}  // namespace

absl::StatusOr<std::vector<v1::CheckRequest>> SplitIntoParts(const v1::CheckRequest& request) {
  const uint32_t count = std::max({request.workers(), request.split_tests(), request.hosts()});
  if (count == 0) return std::vector{request};
  if (count < 2 || count > kMostParts ||
      uint64_t{request.workers()} + request.split_tests() + request.hosts() != count) {
    return absl::InvalidArgumentError(absl::StrCat(
        "give just one of --workers, --split-tests and --hosts, from 2 to ", kMostParts));
  }
  if (request.hosts() == 0 && (!request.targets().empty() || !request.source().empty()))
    return absl::InvalidArgumentError("a check with targets can be split only with --hosts");
  if (request.split_tests() != 0 && request.shards() != 0)
    return absl::InvalidArgumentError("give --split-tests or --shard, not both");
  if (request.workers() != 0 && request.budget_ms() != 0)
    return absl::InvalidArgumentError("--workers takes no --budget, which could leave out runs");
  if (request.workers() != 0 && request.strict())
    return absl::InvalidArgumentError(
        "--workers takes no --strict, as IR is compared only within each part");
  if (request.ByteSizeLong() > kMostBytesOfParts / count)
    return absl::InvalidArgumentError("the parts of a request can take at most 16 MiB in all");
  uint32_t runs = request.runs() != 0 ? request.runs() : kUsualRuns;
  if (request.workers() != 0 && request.runs() == 0) runs = std::max(runs, 2 * count);
  if (request.workers() != 0 && runs < 2 * count)
    return absl::InvalidArgumentError("--workers takes two runs or more for each worker");

  std::vector<v1::CheckRequest> parts(count, request);
  for (uint32_t index = 0; index < count; ++index) {
    v1::CheckRequest& part = parts[index];
    if (request.workers() != 0) {
      part.set_first_run(runs * index / count);
      part.set_runs(runs * (index + 1) / count - part.first_run());
      // One worker explains for all.
      part.set_no_explain(true);
    } else if (request.split_tests() != 0) {
      part.set_shard(index + 1);
      part.set_shards(count);
      if (request.budget_ms() == 0) part.set_runs(runs);
    }
  }
  return parts;
}

absl::StatusOr<Check> MergeParts(const v1::CheckRequest& request, std::span<const Check> parts,
                                 BlobReader blobs, CheckSink& sink) {
  return Merger(request, parts, blobs, sink).Merge();
}

}  // namespace lockstep::engine
