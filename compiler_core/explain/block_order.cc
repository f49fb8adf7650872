#include "compiler_core/explain/block_order.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

using Row = std::vector<std::string>;

// See wire::kReorderedFile.
enum Column : uint8_t {
  kUnit,
  kVariant,
  kTest,
  kTool,
  kPass,
  kFunction,
  kSite,
  kInput,
  kUsualAnswer,
  kOtherAnswer
};

bool ShowsChange(const Row& row) { return row.size() > kOtherAnswer; }

// What is the same for one call of a pass in every run.
Row CallOf(const Row& row) { return {row.begin(), row.begin() + kSite}; }

absl::StatusOr<Run> Reorder(const std::shared_ptr<const Job>& job, Lab& lab, int index,
                            const std::string& purpose) {
  const uint64_t orders = lab.source().Varied(Dimension::kBlockOrder, 0);
  const Conditions conditions[] = {
      lab.source().Controlled(index).With(Dimension::kBlockOrder, orders)};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab.Try(job, conditions, purpose));
  if (!runs[0]->succeeded())
    return absl::InternalError(absl::StrCat("the command failed: ", runs[0]->Message()));
  return runs[0];
}

Finding FindingOf(const RunRecord& run, const Row& row, const std::string& directory) {
  const std::string site = ReplacePath(row[kSite], run.trace.shown_tree, run.trace.tree);
  const auto text = [&](Column column) {
    return ReadFile(absl::StrCat(run.folder, "/", BaseName(row[column]))).value_or("");
  };
  return {.kind = Finding::Kind::kLatent,
          .blame = {.unit = {row[kUnit], row[kVariant], row[kTest]},
                    .tool = row[kTool],
                    .stage = row[kPass],
                    .detail = "function " + row[kFunction],
                    .before = {text(kInput), text(kInput)},
                    .after = {text(kUsualAnswer), text(kOtherAnswer)},
                    .is_ir = true},
          .cause = Dimension::kBlockOrder,
          .evidence = "the same blocks in another order gave another answer, in 2 runs",
          .sites = site.empty() ? Row() : Row{ShownPath(run.trace, site, directory)},
          .cure = {AdviceFor(Dimension::kBlockOrder)}};
}

}  // namespace

absl::StatusOr<LatentPasses> FindLatentPasses(const std::shared_ptr<const Job>& job, Lab& lab) {
  ASSIGN_OR_RETURN(const Run run,
                   Reorder(job, lab, 0, "hand each pass its blocks in other orders"));
  const std::vector<Row> rows = run->Table(wire::kReorderedFile);
  LatentPasses latent{
      .notes = {rows.empty() ? "block-order was tried on no pass: it takes numba-cuda, and a "
                               "function with branches"
                             : absl::StrCat("block-order was tried on ",
                                            Counted(rows.size(), "call"), " of Numba's passes")}};
  for (const Row& note : run->Table(wire::kNotesFile)) latent.notes.push_back(note[0]);
  for (const Row& failure : run->Table(wire::kFailuresFile)) latent.notes.push_back(failure.back());
  if (std::ranges::none_of(rows, ShowsChange)) return latent;

  ASSIGN_OR_RETURN(const Run again, Reorder(job, lab, 1, "confirm block-order"));
  std::set<Row> confirmed;
  for (const Row& row : again->Table(wire::kReorderedFile)) {
    if (ShowsChange(row)) confirmed.insert(CallOf(row));
  }
  for (const Row& row : rows) {
    if (ShowsChange(row) && confirmed.contains(CallOf(row)))
      Merge(FindingOf(*run, row, job->directory), latent.findings);
  }
  return latent;
}

}  // namespace lockstep
