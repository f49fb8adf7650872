#include "ci/judgement.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ci/severity.h"
#include "findings/identity.h"
#include "findings/presence.h"

namespace lockstep::ci {
namespace {

using findings::CanBeBaseline;
using findings::HasTooFewRuns;
using findings::IsConclusive;
using findings::UnitsOf;
using Standing = Judgement::Standing;
using Item = Judgement::Item;

std::vector<Item> ItemsOf(const v1::Check& check) {
  std::vector<Item> items;
  for (findings::Ids& ids : findings::IdsOf(check)) {
    items.push_back({.check = &check,
                     .finding = &check.findings(static_cast<int>(items.size())),
                     .ids = std::move(ids)});
  }
  return items;
}

// Whether each unit of `finding` is in a finding of `other` with the same kind and targets. With
// `only_pending`, just those findings of `other` count that have not been explained.
bool ShareAllUnits(const v1::Finding& finding, const v1::Check& other, bool only_pending) {
  std::set<std::string> units;
  for (const v1::Finding& each : other.findings()) {
    if (each.kind() != finding.kind() ||
        !std::ranges::is_permutation(each.targets(), finding.targets()) ||
        (only_pending && !each.pending()))
      continue;
    for (std::string& unit : UnitsOf(each)) units.insert(std::move(unit));
  }
  return std::ranges::all_of(UnitsOf(finding),
                             [&](const std::string& unit) { return units.contains(unit); });
}

// Says of each finding of one check whether it is new, known from the base, fixed or accepted.
class PairJudge {
 public:
  PairJudge(const CheckPair& pair, const client::CiSettings& settings)
      : head_(pair.head), base_(pair.base), settings_(settings) {
    if (base_ && CanBeBaseline(*base_)) base_items_ = ItemsOf(*base_);
  }

  void AddTo(Judgement& judgement) {
    std::vector<Item> items = ItemsOf(head_);
    const bool compared = client::ExitCode(head_.verdict()) <= 1;
    bool is_explained = false;
    for (Item& item : items) {
      Classify(item);
      const bool counts = !IsWarning(item.finding->kind()) || head_.request().strict();
      item.fails = counts && (!compared || item.standing < Standing::kKnown ||
                              (item.standing == Standing::kKnown && settings_.fail_on_known));
      is_explained |= counts;
      if (item.fails) judgement.outcome = Outcome::kFailed;
    }
    if (!compared) judgement.outcome = std::max(judgement.outcome, Outcome::kError);
    // A failing verdict fails the build even if no finding explains it. A check that is not
    // conclusive never passes, since the verdict of one target may hide an error in another.
    if (client::ExitCode(head_.verdict()) == 1 && !is_explained)
      judgement.outcome = Outcome::kFailed;
    if (!IsConclusive(head_)) judgement.outcome = std::max(judgement.outcome, Outcome::kError);
    for (Item item : base_items_) {
      item.standing = Standing::kFixed;
      if (IsConclusive(head_) && IsGone(item, items)) judgement.items.push_back(std::move(item));
    }
    judgement.items.insert(judgement.items.end(), items.begin(), items.end());
  }

 private:
  static bool Has(const std::vector<Item>& items, const std::string& id) {
    return std::ranges::any_of(
        items, [&](const Item& item) { return std::ranges::count(item.ids, id) != 0; });
  }

  void Classify(Item& item) const {
    const auto is_accepted = [&](const std::string& id) { return settings_.accepted.contains(id); };
    const v1::Finding& finding = *item.finding;
    if (std::ranges::all_of(item.ids, is_accepted) && !finding.pending()) {
      item.standing = Standing::kAccepted;
      item.reason = settings_.accepted.at(item.ids[0]);
      return;
    }
    item.standing = Standing::kUndecided;
    if (!base_) {
      item.reason = "there is no check of the base";
    } else if (!CanBeBaseline(*base_)) {
      item.reason = absl::StrCat("the check of the base is not whole: ", base_->summary());
    } else if (ShareAllUnits(finding, *base_, /*only_pending=*/!finding.pending())) {
      // One side has not been explained and so has no cause. Only the units can be compared.
      item.standing = Standing::kKnown;
    } else if (std::ranges::all_of(item.ids, [&](const std::string& id) {
                 return is_accepted(id) || Has(base_items_, id);
               })) {
      item.standing = Standing::kKnown;
    } else if (HasTooFewRuns(*base_, head_, finding)) {
      item.reason = absl::StrCat("the base had too few runs to tell: ", base_->runs_size(),
                                 ", against ", head_.runs_size());
    } else if (client::HasBlockingGap(*base_)) {
      item.reason = "a gap in the check of the base could hide it there";
    } else {
      item.standing = Standing::kNew;
    }
  }

  bool IsGone(const Item& item, const std::vector<Item>& items) const {
    const v1::Finding& finding = *item.finding;
    return !IsWarning(finding.kind()) && !HasTooFewRuns(head_, *base_, finding) &&
           !ShareAllUnits(finding, head_, /*only_pending=*/!finding.pending()) &&
           std::ranges::none_of(item.ids, [&](const std::string& id) { return Has(items, id); });
  }

  const v1::Check& head_;
  const std::optional<v1::Check>& base_;
  const client::CiSettings& settings_;
  std::vector<Item> base_items_;
};

std::string Summarize(const std::vector<CheckPair>& pairs, const Judgement& judgement) {
  std::vector<std::string> parts;
  for (const CheckPair& pair : pairs) {
    if (IsConclusive(pair.head)) continue;
    parts = {client::ExitCode(pair.head.verdict()) <= 1 ? "not all was checked"
                                                        : client::VerdictName(pair.head.verdict())};
  }
  for (const auto& [standing, words] : {std::pair(Standing::kNew, "new"),
                                        {Standing::kUndecided, "perhaps new"},
                                        {Standing::kKnown, "known"},
                                        {Standing::kFixed, "fixed"},
                                        {Standing::kAccepted, "accepted"}}) {
    const auto count = std::ranges::count_if(judgement.items, [&](const Item& item) {
      return item.standing == standing && (item.fails || !IsWarning(item.finding->kind()));
    });
    if (count != 0) parts.push_back(absl::StrCat(count, " ", words));
  }
  const bool is_clean = std::ranges::all_of(pairs, [](const CheckPair& pair) {
    return pair.head.verdict() == v1::Check::DETERMINISTIC && IsConclusive(pair.head);
  });
  if (is_clean) parts.insert(parts.begin(), "deterministic");
  return parts.empty() ? client::VerdictName(pairs[0].head.verdict()) : absl::StrJoin(parts, ", ");
}

}  // namespace

Judgement Judge(const std::vector<CheckPair>& pairs, const client::CiSettings& settings) {
  Judgement judgement;
  for (const CheckPair& pair : pairs) PairJudge(pair, settings).AddTo(judgement);
  std::ranges::stable_sort(judgement.items, {}, [](const Item& item) {
    return std::tuple(!item.fails, IsWarning(item.finding->kind()), item.standing);
  });
  judgement.summary = Summarize(pairs, judgement);
  return judgement;
}

}  // namespace lockstep::ci
