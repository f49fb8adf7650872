#include "ci/judgement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "ci/location.h"
#include "ci/severity.h"
#include "proto/files.h"

namespace lockstep::ci {
namespace {

using Standing = Judgement::Standing;
using Item = Judgement::Item;

constexpr size_t kIdDigits = 10;
// A base with fewer runs than the change may miss a rare finding. This is the most that it may
// risk.
constexpr double kMostChanceOfMiss = 0.05;

// An environment may lie anywhere.
std::string FileOf(const v1::Check& check, const std::string& site) {
  const std::string path = Locate(check, site).path;
  const size_t packages = path.rfind("-packages/");
  return packages != std::string::npos ? path.substr(packages + 1) : path;
}

std::vector<std::string> UnitsOf(const v1::Finding& finding) {
  const std::set<std::string> units(finding.units().begin(), finding.units().end());
  return units.empty() ? std::vector{finding.unit()} : std::vector(units.begin(), units.end());
}

// Its ids are not numbered yet.
Item ItemOf(const v1::Check& check, const v1::Finding& finding) {
  std::vector<std::string> places;
  for (const std::string& site : finding.sites()) places.push_back(FileOf(check, site));
  if (places.empty()) places = UnitsOf(finding);
  const std::string start =
      absl::StrCat(finding.kind(), " ", finding.cause(), " ", absl::StrJoin(finding.targets(), ","),
                   "\n", finding.stage(), "\n");
  Item item{.check = &check, .finding = &finding};
  for (const std::string& place : places)
    item.ids.push_back(BlobId(start + place).substr(0, kIdDigits));
  return item;
}

// Lines are left out, so those of one file, stage and cause are told apart by their number.
std::vector<Item> ItemsOf(const v1::Check& check) {
  std::vector<Item> items;
  std::map<std::string, int> seen;
  for (const v1::Finding& finding : check.findings()) {
    for (std::string& id : items.emplace_back(ItemOf(check, finding)).ids) {
      if (const int count = ++seen[id]; count > 1) absl::StrAppend(&id, "-", count);
    }
  }
  return items;
}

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

// Whether the runs of `other` were too few to show a finding that `check` has.
bool HasTooFewRuns(const v1::Check& other, const v1::Check& check, const v1::Finding& finding) {
  const std::string target = finding.targets().empty() ? "" : finding.targets(0);
  const auto runs_of = [&](const v1::Check& each) {
    return std::ranges::count(each.runs(), target, &v1::Run::target);
  };
  if (runs_of(other) >= runs_of(check)) return false;
  std::map<std::string, int> results;
  for (const v1::Run& run : check.runs()) {
    if (run.target() != target) continue;
    std::string result = run.exit_code() == 0 ? "" : "failed";
    for (const v1::Output& output : run.outputs()) {
      if (finding.outputs().empty() || std::ranges::count(finding.outputs(), output.path()) != 0)
        result += output.digest();
    }
    ++results[result];
  }
  // All of the other's runs would have to give one result.
  double chance = 0;
  for (const auto& [result, count] : results)
    chance += std::pow(1.0 * count / runs_of(check), runs_of(other));
  return results.size() > 1 && chance > kMostChanceOfMiss;
}

bool Includes(const auto& all, const auto& some) {
  return std::ranges::all_of(
      some, [&](const std::string& name) { return std::ranges::count(all, name) != 0; });
}

bool ShareAUnit(const v1::Finding& first, const v1::Finding& second) {
  const std::vector<std::string> units = UnitsOf(first);
  return std::ranges::find_first_of(units, UnitsOf(second)) != units.end();
}

auto RunsThatWrote(const v1::Check& check, const std::string& output) {
  return std::ranges::count_if(check.runs(), [&](const v1::Run& run) {
    return std::ranges::count(run.outputs(), output, &v1::Output::path) != 0;
  });
}

// One defect can have several causes, and two checks need not name the same one first.
bool ShareACause(const v1::Finding& first, const v1::Finding& second) {
  const auto has = [](const v1::Finding& finding, int cause) {
    return finding.cause() == cause || std::ranges::count(finding.other_causes(), cause) != 0;
  };
  return has(first, second.cause()) || has(second, first.cause());
}

bool IsSame(const Item& first, const Item& second) {
  const v1::Finding& one = *first.finding;
  const v1::Finding& other = *second.finding;
  // A front end rejects inputs for all kinds of reasons.
  if (one.kind() == v1::Finding::INPUT_REJECTED &&
      ComplaintIn(one.message()) != ComplaintIn(other.message()))
    return false;
  const auto stem = [](const std::string& id) { return id.substr(0, kIdDigits); };
  return std::ranges::find_first_of(first.ids, second.ids, {}, stem, stem) != first.ids.end() ||
         (one.kind() == other.kind() && one.stage() == other.stage() && ShareAUnit(one, other) &&
          (one.pending() || other.pending() || ShareACause(one, other)));
}

// A failed compile is a result only where it is a difference from another target.
bool WasJudged(const v1::Target& target, const v1::Check& check) {
  if (target.verdict() != v1::Check::COMPILE_FAILED) return client::ExitCode(target.verdict()) <= 1;
  return std::ranges::any_of(check.findings(), [&](const v1::Finding& finding) {
    return finding.kind() == v1::Finding::TARGETS_DIFFER &&
           std::ranges::count(finding.targets(), target.name()) != 0;
  });
}

// Whether the check would have shown any difference. Only such a check passes, or shows that a
// finding is gone. A check with a gap can still be a baseline, since what it did find is real.
bool IsWhole(const v1::Check& check) {
  return CanBeBaseline(check) && !client::HasBlockingGap(check);
}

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
    // A verdict stands even if no finding explains it, and one target's may hide another's error.
    if (client::ExitCode(head_.verdict()) == 1 && !is_explained)
      judgement.outcome = Outcome::kFailed;
    if (!IsWhole(head_)) judgement.outcome = std::max(judgement.outcome, Outcome::kError);
    for (Item item : base_items_) {
      item.standing = Standing::kFixed;
      if (IsWhole(head_) && IsGone(item, items)) judgement.items.push_back(std::move(item));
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
      // With no cause on one side, only the units can be compared.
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
    if (IsWhole(pair.head)) continue;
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
    return pair.head.verdict() == v1::Check::DETERMINISTIC && IsWhole(pair.head);
  });
  if (is_clean) parts.insert(parts.begin(), "deterministic");
  return parts.empty() ? client::VerdictName(pairs[0].head.verdict()) : absl::StrJoin(parts, ", ");
}

}  // namespace

bool CanBeBaseline(const v1::Check& check) {
  return client::ExitCode(check.verdict()) <= 1 && check.tests_unreached() == 0 &&
         std::ranges::all_of(check.targets(),
                             [&](const v1::Target& target) { return WasJudged(target, check); });
}

Presence LookFor(const v1::Check& earlier, int finding, const v1::Check& later) {
  const Item sought = ItemOf(earlier, earlier.findings(finding));
  const v1::Finding& old = *sought.finding;
  const std::vector<Item> items = ItemsOf(later);
  if (std::ranges::any_of(items, [&](const Item& item) { return IsSame(sought, item); }))
    return Presence::kThere;
  const auto may_hide = [&](const v1::Finding& other) {
    const bool covers = !old.outputs().empty() && Includes(other.outputs(), old.outputs());
    return other.kind() == old.kind() && (covers || ShareAUnit(old, other)) &&
           (!old.confirmed() || !other.confirmed() || ShareACause(old, other));
  };
  std::vector<std::string> targets;
  for (const v1::Target& target : later.targets()) targets.push_back(target.name());
  const bool looked = Includes(targets, old.targets()) &&
                      Includes(later.varied(), earlier.varied()) &&
                      later.request().shard() == earlier.request().shard();
  if (!looked || std::ranges::any_of(later.findings(), may_hide) || !IsWhole(later) ||
      HasTooFewRuns(later, earlier, old))
    return Presence::kCannotTell;
  // A name that varies from run to run would never come again.
  const auto is_missing = [&](const std::string& output) {
    return RunsThatWrote(earlier, output) > 1 && RunsThatWrote(later, output) == 0;
  };
  if (std::ranges::none_of(old.outputs(), is_missing)) return Presence::kGone;
  const bool chose_alike =
      std::ranges::equal(earlier.request().outputs(), later.request().outputs()) &&
      std::ranges::equal(earlier.request().ignores(), later.request().ignores());
  return chose_alike ? Presence::kNotBuilt : Presence::kCannotTell;
}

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
