#include "compiler_core/explain/block_order.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/remedy/remedies.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine::explain {
namespace {

using Reordering = Reports::Reordering;

bool ShowsChange(const Reordering& call) { return !call.other_answer.empty(); }

// What is the same for one call of a pass in every run.
std::vector<std::string> KeyOf(const Reordering& call) {
  return {call.unit, call.variant, call.test, call.tool, call.pass, call.function};
}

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

Finding FindingOf(const RunRecord& run, const Reordering& call, const std::string& directory) {
  const std::string site = ReplacePath(call.site, run.trace.shown_tree, run.trace.tree);
  const auto text = [&](const std::string& file) {
    return ReadFile(absl::StrCat(run.folder, "/", BaseName(file))).value_or("");
  };
  return {.kind = Finding::Kind::kLatent,
          .blame = {.unit = {call.unit, call.variant, call.test},
                    .tool = call.tool,
                    .stage = call.pass,
                    .detail = "function " + call.function,
                    .before = {text(call.input), text(call.input)},
                    .after = {text(call.usual_answer), text(call.other_answer)},
                    .is_ir = true},
          .cause = Dimension::kBlockOrder,
          .evidence = "the same blocks in another order gave another answer, in 2 runs",
          .sites = site.empty() ? std::vector<std::string>()
                                : std::vector{ShownPath(run.trace, site, directory)},
          .cure = {AdviceFor(Dimension::kBlockOrder)}};
}

}  // namespace

absl::StatusOr<LatentPasses> FindLatentPasses(const std::shared_ptr<const Job>& job, Lab& lab) {
  ASSIGN_OR_RETURN(const Run run,
                   Reorder(job, lab, 0, "hand each pass its blocks in other orders"));
  const Reports& reports = run->reports;
  const std::vector<Reordering>& calls = reports.reorderings;
  LatentPasses latent{.notes = {calls.empty()
                                    ? "block-order was tried on no pass: it takes a probe that can "
                                      "reorder blocks, and a function with branches"
                                    : absl::StrCat("block-order was tried on ",
                                                   Counted(calls.size(), "call"), " of passes")}};
  latent.notes.insert(latent.notes.end(), reports.notes.begin(), reports.notes.end());
  for (const Reports::Failure& failure : reports.failures) latent.notes.push_back(failure.what);
  if (std::ranges::none_of(calls, ShowsChange)) return latent;

  ASSIGN_OR_RETURN(const Run again, Reorder(job, lab, 1, "confirm block-order"));
  std::set<std::vector<std::string>> confirmed;
  for (const Reordering& call : again->reports.reorderings) {
    if (ShowsChange(call)) confirmed.insert(KeyOf(call));
  }
  for (const Reordering& call : calls) {
    if (ShowsChange(call) && confirmed.contains(KeyOf(call)))
      AddOrGroup(FindingOf(*run, call, job->directory), latent.findings);
  }
  return latent;
}

}  // namespace lockstep::engine::explain
