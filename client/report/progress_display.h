#pragma once

#include <optional>
#include <ostream>
#include <string>

#include "absl/time/time.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Shows a check's progress: as one line that is redrawn on a terminal, and elsewhere as a plain
// line now and then, so that a quick check adds nothing to a log. It also prints the first run's
// output, and the verdict if the report is slow to follow. There is no estimate of the time left,
// since each experiment decides how many more there are.
class ProgressDisplay {
 public:
  // `columns` is the terminal's width, or zero if `out` is not a terminal. `activity`, if
  // given, takes the place of each phase's name.
  ProgressDisplay(std::ostream& out, int columns, std::string activity = "")
      : out_(out), columns_(columns), activity_(std::move(activity)) {}
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  // Erases the line on a terminal.
  ~ProgressDisplay() { Print(""); }

  void Show(const v1::Progress& progress, absl::Duration elapsed);

 private:
  // Prints lines that stay, in place of the one that is redrawn.
  void Print(const std::string& lines);

  std::ostream& out_;
  const int columns_;
  const std::string activity_;
  bool drawn_ = false;
  absl::Duration last_line_;
  // A verdict that has not been shown yet.
  std::optional<v1::Check> decided_;
};

}  // namespace lockstep::client
