#include "client/report/progress_display.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

constexpr absl::Duration kQuietPeriod = absl::Seconds(7);
// The report of a check that ends sooner than this is the first news of its verdict.
constexpr absl::Duration kEarliestVerdict = absl::Seconds(2);

std::string Describe(const v1::Progress& progress, const std::string& activity) {
  std::string text = progress.phase() == v1::Progress::EXPLAINING ? "explaining" : "running";
  if (progress.phase() == v1::Progress::WAITING) text = "waiting";
  if (!activity.empty()) text = activity;
  if (progress.total() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "/", progress.total(), "]");
  } else if (progress.done() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "]");
  }
  if (!progress.text().empty()) absl::StrAppend(&text, " ", progress.text());
  if (progress.units() > 0) absl::StrAppend(&text, ", ", Counted(progress.units(), "unit"));
  if (progress.tests() > 0) absl::StrAppend(&text, ", ", Counted(progress.tests(), "test"));
  return progress.units() + progress.tests() > 0 ? text + " so far" : text;
}

}  // namespace

void ProgressDisplay::Print(const std::string& lines) {
  out_ << absl::StrCat(std::exchange(drawn_, false) ? kEraseLine : "", lines) << std::flush;
}

void ProgressDisplay::Show(const v1::Progress& progress, absl::Duration elapsed) {
  if (!progress.output().empty()) Print(Printable(progress.output()));
  if (progress.has_decided()) decided_ = progress.decided();
  if (decided_ && elapsed >= kEarliestVerdict) {
    Print(absl::StrCat("lockstep: ", VerdictLine(*decided_),
                       decided_->findings().empty() ? "" : FindingRows(decided_->findings(0)),
                       "lockstep: looking for the cause; Ctrl-C keeps what is known by then\n"));
    decided_.reset();
    last_line_ = elapsed;
  }
  if (columns_ > 0) {
    // A line that reaches the last column wraps, and then cannot be erased.
    out_ << absl::StrCat(kEraseLine, OneLine(Describe(progress, activity_), columns_ - 1))
         << std::flush;
    drawn_ = true;
  } else if (elapsed - last_line_ >= kQuietPeriod || progress.phase() == v1::Progress::WAITING) {
    Print(absl::StrCat("lockstep: ", absl::ToInt64Seconds(elapsed),
                       " s: ", OneLine(Describe(progress, activity_)), "\n"));
    last_line_ = elapsed;
  }
}

}  // namespace lockstep::client
