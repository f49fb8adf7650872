#pragma once

#include <ostream>
#include <string>

#include "absl/time/time.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// Shows a check's progress: as one line that is redrawn on a terminal, and elsewhere as a plain
// line now and then, so that a quick check adds nothing to a log.
class ProgressDisplay {
 public:
  // `columns` is the terminal's width, or zero if `out` is not a terminal. `activity`, if
  // given, takes the place of each phase's name.
  ProgressDisplay(std::ostream& out, int columns, std::string activity = "")
      : out_(out), columns_(columns), activity_(std::move(activity)) {}
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  // Erases the line on a terminal.
  ~ProgressDisplay();

  void Show(const v1::Progress& progress, absl::Duration elapsed);

 private:
  static constexpr absl::Duration kQuietPeriod = absl::Seconds(15);

  // Returns the time left, from the pace since the count was last zero. Zero if it is not known.
  absl::Duration Estimate(const v1::Progress& progress, absl::Duration elapsed);

  std::ostream& out_;
  const int columns_;
  const std::string activity_;
  bool drawn_ = false;
  absl::Duration last_line_;
  absl::Duration count_began_;
};

}  // namespace lockstep::client
