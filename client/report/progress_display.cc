#include "client/report/progress_display.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string Describe(const v1::Progress& progress, absl::Duration left,
                     const std::string& activity) {
  std::string text = progress.phase() == v1::Progress::EXPLAINING ? "explaining" : "running";
  if (progress.phase() == v1::Progress::WAITING) text = "waiting";
  if (!activity.empty()) text = activity;
  if (progress.total() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "/", progress.total(), "]");
  } else if (progress.done() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "]");
  }
  // The number of batches of experiments is not known, so the estimate covers only this batch.
  const char* scope = progress.phase() == v1::Progress::EXPLAINING ? "left in this step:" : "left:";
  if (left >= absl::Minutes(2)) {
    absl::StrAppend(&text, " about ", absl::ToInt64Minutes(left), " min ", scope);
  } else if (left >= absl::Seconds(3)) {
    absl::StrAppend(&text, " about ", absl::ToInt64Seconds(left), " s ", scope);
  }
  if (!progress.text().empty()) absl::StrAppend(&text, " ", progress.text());
  return text;
}

}  // namespace

ProgressDisplay::~ProgressDisplay() {
  if (drawn_) out_ << kEraseLine << std::flush;
}

absl::Duration ProgressDisplay::Estimate(const v1::Progress& progress, absl::Duration elapsed) {
  if (progress.done() == 0) count_began_ = elapsed;
  if (progress.done() == 0 || progress.total() <= progress.done()) return absl::ZeroDuration();
  return (elapsed - count_began_) / progress.done() * (progress.total() - progress.done());
}

void ProgressDisplay::Show(const v1::Progress& progress, absl::Duration elapsed) {
  const absl::Duration left = Estimate(progress, elapsed);
  if (columns_ > 0) {
    // A line that reaches the last column wraps, and then cannot be erased.
    out_ << absl::StrCat(kEraseLine, OneLine(Describe(progress, left, activity_), columns_ - 1))
         << std::flush;
    drawn_ = true;
  } else if (elapsed - last_line_ >= kQuietPeriod || progress.phase() == v1::Progress::WAITING) {
    out_ << absl::StrCat("lockstep: ", absl::ToInt64Seconds(elapsed),
                         " s: ", OneLine(Describe(progress, left, activity_)), "\n")
         << std::flush;
    last_line_ = elapsed;
  }
}

}  // namespace lockstep::client
