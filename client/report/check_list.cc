#include "client/report/check_list.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "base/text.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

using v1::Check;

constexpr size_t kSubjectWidth = 60;
constexpr char kRowFormat[] = "%5s  %-16s  %-20s  %-8s  %s\n";
// Longer than most links and generators take.
constexpr absl::Duration kLongestPause = absl::Minutes(2);

absl::Time StartOf(const Check& check) {
  absl::Time time;
  absl::ParseTime(absl::RFC3339_full, check.started_at(), &time, nullptr);
  return time;
}

std::string_view CommonFolder(std::string_view folder, std::string_view other) {
  while (folder.size() > 1 && !IsWithin(other, folder)) folder = DirectoryName(folder);
  return folder;
}

// What tells one compile of a build from the others.
std::string KeyOf(const Check& check) {
  return absl::StrCat(check.directory(), "\n", absl::StrJoin(check.command(), "\n"));
}

// make compiles in a folder for each part of a project, so neighbouring folders count as one build.
bool Continues(const ListEntry& build, const Check& older) {
  const Check& next = build.checks.back();
  return build.is_build() && next.submitter() == older.submitter() &&
         StartOf(next) - StartOf(older) - absl::Seconds(older.seconds()) < kLongestPause &&
         (IsWithin(older.directory(), DirectoryName(build.folder)) ||
          IsWithin(build.folder, older.directory()));
}

}  // namespace

std::vector<ListEntry> GroupByBuild(std::span<const Check> checks) {
  // Only so many builds can go on at once. This keeps the work linear.
  constexpr size_t kMostOpenBuilds = 64;
  std::vector<ListEntry> entries;
  // Each entry's index with the key of each of its compiles. The same compile again is a new build.
  std::set<std::pair<size_t, std::string>> compiles;
  for (const Check& check : checks) {
    const std::string key = KeyOf(check);
    auto recent = std::views::iota(size_t{0}, entries.size()) | std::views::reverse |
                  std::views::take(check.compiled().empty() ? 0 : kMostOpenBuilds);
    const auto found = std::ranges::find_if(recent, [&](size_t index) {
      return Continues(entries[index], check) && !compiles.contains({index, key});
    });
    if (found == recent.end()) {
      compiles.emplace(entries.size(), key);
      entries.push_back({{check}, check.directory()});
    } else {
      compiles.emplace(*found, key);
      ListEntry& build = entries[*found];
      build.checks.push_back(check);
      build.folder.resize(CommonFolder(build.folder, check.directory()).size());
    }
  }
  return entries;
}

std::string ListHeading() {
  return absl::StrFormat(kRowFormat, "ID", "VERDICT", "STARTED", "COMMIT", "COMMAND OR SUITE");
}

std::string ListRow(const Check& check) {
  const std::string subject = check.compiled().empty() ? Subject(check) : "  " + check.compiled();
  return absl::StrFormat(kRowFormat, absl::StrCat(check.id()), VerdictName(check.verdict()),
                         OneLine(check.started_at()), ShortCommit(check),
                         OneLine(subject, kSubjectWidth));
}

std::string BuildRow(const ListEntry& build) {
  const auto severity = [](const Check& check) {
    if (check.verdict() == Check::DETERMINISTIC) return 0;
    return check.verdict() == Check::NONDETERMINISTIC ? 2 : 1;
  };
  const Check& worst = *std::ranges::max_element(build.checks, {}, severity);
  std::string text = Counted(build.checks.size(), "compile");
  if (const auto others = std::ranges::count_if(build.checks, severity); others != 0)
    absl::StrAppend(&text, ", ", others, " not passing,");
  return absl::StrFormat(kRowFormat, "build", VerdictName(worst.verdict()),
                         OneLine(build.checks.back().started_at()), ShortCommit(worst),
                         absl::StrCat(text, " in ", OneLine(build.folder)));
}

}  // namespace lockstep::client
