#include "client/report/gap_report.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr int kMostGaps = 10;

// The gap that the verdict line is about. Null unless the check is INCOMPLETE.
const v1::Gap* DecisiveGap(const v1::Check& check) {
  const auto gap = std::ranges::find_if(check.gaps(), BlocksPass);
  return check.verdict() == v1::Check::INCOMPLETE && gap != check.gaps().end() ? &*gap : nullptr;
}

}  // namespace

std::string GapAdvice(const v1::Gap& gap) {
  return absl::StrCat(gap.remedy(), gap.remedy().empty() ? "" : ", or ",
                      "accept the gap with --allow-gap ", GapName(gap.kind()));
}

std::string GapText(const v1::Gap& gap) {
  std::string text = gap.what();
  if (!gap.targets().empty()) absl::StrAppend(&text, ", for ", absl::StrJoin(gap.targets(), ", "));
  if (BlocksPass(gap)) return absl::StrCat(text, "; ", GapAdvice(gap));
  return absl::StrCat(text, gap.hides_output() ? " (allowed)" : " (hides no output)");
}

std::string SummaryWithAdvice(const v1::Check& check) {
  const v1::Gap* gap = DecisiveGap(check);
  return gap == nullptr ? check.summary() : absl::StrCat(check.summary(), "; ", GapAdvice(*gap));
}

std::string GapRows(const v1::Check& check) {
  std::string rows;
  const v1::Gap* decisive = DecisiveGap(check);
  for (int i = 0; i < std::min(check.gaps_size(), kMostGaps); ++i) {
    const v1::Gap& gap = check.gaps(i);
    const bool is_told =
        &gap == decisive && gap.targets().empty() && absl::StrContains(check.summary(), gap.what());
    if (!is_told) AddRow(rows, "gap", OneLine(GapText(gap)));
  }
  if (check.gaps_size() > kMostGaps)
    AddRow(
        rows, "",
        absl::StrCat("and ", Counted(check.gaps_size() - kMostGaps, "more gap"), ": see --json"));
  return rows;
}

}  // namespace lockstep::client
