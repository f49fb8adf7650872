#include "client/progress_display.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "client/wording.h"

namespace lockstep {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string Describe(const v1::Progress& progress) {
  std::string text = progress.phase() == v1::Progress::EXPLAINING ? "explaining" : "running";
  if (progress.total() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "/", progress.total(), "]");
  } else if (progress.done() > 0) {
    absl::StrAppend(&text, " [", progress.done(), "]");
  }
  if (!progress.text().empty()) absl::StrAppend(&text, " ", progress.text());
  return text;
}

}  // namespace

ProgressDisplay::~ProgressDisplay() {
  if (drawn_) out_ << kEraseLine << std::flush;
}

void ProgressDisplay::Show(const v1::Progress& progress, absl::Duration elapsed) {
  if (columns_ > 0) {
    // A line that reaches the last column wraps, and then cannot be erased.
    out_ << absl::StrCat(kEraseLine, OneLine(Describe(progress), columns_ - 1)) << std::flush;
    drawn_ = true;
  } else if (elapsed - last_line_ >= kQuietPeriod) {
    out_ << absl::StrCat("lockstep: ", absl::ToInt64Seconds(elapsed),
                         " s: ", OneLine(Describe(progress)), "\n")
         << std::flush;
    last_line_ = elapsed;
  }
}

}  // namespace lockstep
