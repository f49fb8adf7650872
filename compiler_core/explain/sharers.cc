#include "compiler_core/explain/sharers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/explain/stage/stage_blame.h"

namespace lockstep::engine::explain {
namespace {

// An output with two possible contents differs for half of the cause's values. So each further
// value finds half of the sharers that are still missing.
constexpr int kMostValues = 16;
// Beyond the indexes that the check's runs and the search for causes use.
constexpr int kFirstSeed = 4001;

std::set<std::string> KeysOf(const std::optional<std::vector<Lead>>& leads) {
  std::set<std::string> keys;
  if (!leads) return keys;
  for (const Lead& lead : *leads) keys.insert(lead.key());
  return keys;
}

}  // namespace

absl::StatusOr<std::vector<Lead>> SharerFinder::Find(Diagnosis& diagnosis,
                                                     std::set<std::string> hoped_for) {
  const std::optional<Dimension> cause = diagnosis.finding.cause;
  const std::string purpose =
      cause ? absl::StrCat("find all units that follow ", NameOf(*cause)) : "find all such units";
  const RunRequest base{whole_.job, pair_[0]};
  std::vector<Lead> sharers;
  std::set<std::string> known = {explained_.key()};
  Conditions other = pair_[1];
  for (int index = 0; index < kMostValues; ++index) {
    ASSIGN_OR_RETURN(auto leads, Compare(base, {whole_.job, other}, purpose));
    const size_t hoped_before = hoped_for.size();
    const size_t found_before = sharers.size();
    for (Lead& lead : std::move(leads).value_or(std::vector<Lead>())) {
      hoped_for.erase(lead.key());
      if (known.insert(lead.key()).second) sharers.push_back(std::move(lead));
    }
    if (sharers.size() != found_before) telling_.push_back(other);
    if (!cause || hoped_for.empty() || (index > 0 && hoped_for.size() == hoped_before)) break;
    other[*cause] = lab_.source().Varied(*cause, kFirstSeed + index);
  }
  RETURN_IF_ERROR(KeepThoseOfThePass(diagnosis.finding, sharers));
  if (!cause || sharers.empty()) return sharers;

  ASSIGN_OR_RETURN(const auto repeated, Compare(base, base, "repeat identical conditions"));
  const std::set<std::string> unsteady = KeysOf(repeated);
  std::erase_if(sharers, [&](const Lead& lead) { return unsteady.contains(lead.key()); });
  RETURN_IF_ERROR(KeepThoseAtTheLines(diagnosis, sharers));
  RETURN_IF_ERROR(KeepTheCured(diagnosis.finding, sharers));
  return sharers;
}

absl::StatusOr<std::optional<std::vector<Lead>>> SharerFinder::Compare(const RunRequest& first,
                                                                       const RunRequest& second,
                                                                       const std::string& purpose) {
  const bool identical =
      first.conditions == second.conditions && first.directives == second.directives;
  const Trial trials[] = {{first}, {second, identical ? 1 : 0}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(trials, purpose));
  if (!runs[0]->succeeded() || !runs[1]->succeeded()) return std::nullopt;
  std::vector<Lead> leads = LeadsOf(whole_, {runs[0], runs[1]}, whole_.job->directory);
  std::erase_if(leads, [&](const Lead& lead) { return !lead.Resembles(explained_); });
  return leads;
}

absl::Status SharerFinder::KeepThoseOfThePass(const Finding& finding,
                                              std::vector<Lead>& sharers) const {
  const std::string& directory = whole_.job->directory;
  if (sharers.empty() || finding.blame.stage == explained_.blame.stage) return absl::OkStatus();
  // Experiments may have named another pass than two traces alone do, and traces may name none.
  ASSIGN_OR_RETURN(const Blame traced, BlamePass(explained_.origin, directory));
  const std::set<std::string> stages = {finding.blame.stage, traced.stage, explained_.blame.stage};
  std::erase_if(sharers, [&](const Lead& lead) {
    const absl::StatusOr<Blame> blame = BlamePass(lead.origin, directory);
    return !blame.ok() || !stages.contains(blame->stage);
  });
  return absl::OkStatus();
}

absl::Status SharerFinder::KeepThoseAtTheLines(const Diagnosis& diagnosis,
                                               std::vector<Lead>& sharers) {
  if (diagnosis.flips.empty() || sharers.empty()) return absl::OkStatus();
  std::set<std::string> changed;
  for (RunRequest flip : diagnosis.flips) {
    flip.job = lab_.Pinned(whole_.job);
    ASSIGN_OR_RETURN(const auto leads, Compare({flip.job, flip.conditions}, flip,
                                               "find all units that follow that line"));
    changed.merge(KeysOf(leads));
  }
  std::erase_if(sharers, [&](const Lead& lead) { return !changed.contains(lead.key()); });
  return absl::OkStatus();
}

absl::Status SharerFinder::KeepTheCured(Finding& finding, std::vector<Lead>& sharers) {
  const Change& remedy = finding.cure.change;
  for (const Conditions& other : telling_) {
    if (finding.cure.runs == 0 || sharers.empty()) break;
    ASSIGN_OR_RETURN(const auto leads,
                     Compare({.job = whole_.job, .conditions = pair_[0], .change = remedy},
                             {.job = whole_.job, .conditions = other, .change = remedy},
                             "try on all units: " + finding.cure.text));
    // A flag whose value has to differ from file to file may break the link.
    if (!leads) {
      absl::StrAppend(&finding.evidence, "; the remedy was tried on the first unit only");
      break;
    }
    const std::set<std::string> uncured = KeysOf(leads);
    std::erase_if(sharers, [&](const Lead& lead) { return uncured.contains(lead.key()); });
  }
  return absl::OkStatus();
}

}  // namespace lockstep::engine::explain
