#include "client/report/site_report.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr int kMostPlaces = 8;
constexpr int kMostFrames = 5;
constexpr int kMostAllocationFrames = 3;
constexpr size_t kLongestFrame = 200;

std::string FirstFrames(const google::protobuf::RepeatedPtrField<std::string>& frames, int most) {
  return absl::StrJoin(
      frames.begin(), frames.begin() + std::min(frames.size(), most), "\n",
      [](std::string* out, const std::string& frame) { *out += OneLine(frame, kLongestFrame); });
}

std::string WithSource(const std::string& heading, const std::string& source) {
  return source.empty() ? heading : absl::StrCat(heading, "\n    ", source);
}

}  // namespace

std::string SiteRows(const v1::Finding& finding) {
  std::string rows;
  if (finding.places().empty()) {
    AddRow(rows, "site",
           finding.sites_size() > 1 ? absl::StrJoin(finding.sites(), ", ") : finding.site());
  }
  for (const v1::Place& place : finding.places() | std::views::take(kMostPlaces)) {
    AddRow(rows, "site",
           WithSource(absl::StrCat(place.site(), place.function().empty() ? "" : ", in ",
                                   place.function()),
                      place.source()));
    AddRow(rows, "becomes", place.detail());
    AddRow(rows, "reads", place.elements());
    if (place.made_at() != place.site())
      AddRow(rows, "made at", WithSource(place.made_at(), place.made_source()));
  }
  if (finding.places_size() > kMostPlaces)
    AddRow(rows, "",
           absl::StrCat("and ", finding.places_size() - kMostPlaces, " more; --json has all"));
  const bool is_race = finding.cause() == v1::Finding::THREADS;
  AddRow(rows, is_race ? "parts at" : "one of",
         FirstFrames(finding.candidates(), finding.candidates_size()));
  AddRow(rows, is_race ? "" : "loop", absl::StrJoin(finding.loop_notes(), "\n"));
  if (finding.candidates_size() <= 1)
    AddRow(rows, "stack", FirstFrames(finding.stack(), kMostFrames));
  AddRow(rows, "made at", FirstFrames(finding.allocated_at(), kMostAllocationFrames));
  return rows;
}

}  // namespace lockstep::client
