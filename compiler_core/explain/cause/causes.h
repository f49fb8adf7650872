#pragma once

// Finds the dimensions that an output follows.
//
// The search first runs the job twice under each witness's conditions. If such a pair differs,
// something is not held still, and unless refinements.h finds what, no experiment would mean
// anything. Otherwise the search walks
// from one witness's conditions to the other's, a dimension at a time, and bisects to the steps at
// which the outcome changes. It then holds the causes that it found, and walks toward fresh
// conditions until nothing more differs. If no seeded value shows a difference, it leaves
// dimensions to the system, as a witness may have done.
//
// A step that changes the outcome is only a suspect. It may be chance, so it is repeated, and tried
// under another heap layout. Or the dimension may merely disturb the real cause: a longer locale
// name moves the stack, another path moves the heap, and another order of jobs hands out other
// process ids. The code calls such a dimension a "mover", and what it disturbs its "carrier". A
// suspect is named only once all of this is ruled out, since a wrong name is worse than none.

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

struct Cause {
  // A clause for the report, such as "the output followed it in 3 repeats". `name` is what the
  // clause calls a confirmed dimension.
  std::string Evidence(std::string_view name = "it") const;

  // Empty if the outcome differs for a reason that no dimension accounts for.
  std::optional<Dimension> dimension;
  // Two runs with different outcomes, whose conditions differ in nothing but the dimension.
  std::array<Run, 2> runs;
  // For a dimension that was confirmed with seeded values: how often each of the two runs was made,
  // and under how many heap layouts they differed. `layouts` is zero if no other was tried, and
  // `repeats` is zero for a cause that was kept from earlier experiments.
  int repeats = 0;
  int layouts = 0;
  // For one that shows only when it is left to the system: in how many such runs it showed.
  size_t changed_runs = 0;
  // For one that makes runs under identical conditions differ: how many agreed once it was held
  // fully still.
  int steady_runs = 0;
  Address address = Address::kHeap;
  // Without a dimension: a clause that says what the experiments showed.
  std::string why_unknown;
  // Why the search ended before it had looked for further causes. Empty if it did not.
  std::string cut_short;
};

// What the caller knows, and can save runs.
struct SearchHints {
  // The dimension that the kind of difference suggests. It is tried first.
  std::optional<Dimension> guess;
  // A cause that earlier experiments confirmed. One pair of runs that shows it again is enough.
  std::optional<Dimension> kept;
  // The name of a program that may have written what it found on its stack. Empty if there is none.
  std::string raw_writer;
  // If the witnesses' conditions show no difference and a run takes longer than this, the search
  // ends without trying fresh conditions.
  double give_up_seconds = std::numeric_limits<double>::infinity();
};

// Finds by experiment every dimension that the watched job's outcome follows. `witnesses` are the
// conditions of two runs that differed, and `controlled` the nearest ones that can be repeated.
// Empty if no rerun shows a difference.
absl::StatusOr<std::vector<Cause>> FindCauses(Lab& lab, const WatchedJob& watched,
                                              const std::array<Conditions, 2>& witnesses,
                                              const std::array<Conditions, 2>& controlled,
                                              const SearchHints& hints = {});

}  // namespace lockstep::engine::explain
