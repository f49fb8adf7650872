#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/blame.h"
#include "compiler_core/explain/importance.h"
#include "compiler_core/explain/remedies.h"
#include "compiler_core/run/runner.h"

namespace lockstep {

// What is known of one defect.
struct Finding {
  enum class Kind : uint8_t {
    kOutputDiffers,
    kInputRejected,
    kCrashed,
    kReconverged,
    kInvalidIr,
    kKeyCollision,
    kLatent
  };

  bool Lists(const UnitId& unit) const {
    return blame.unit == unit || std::ranges::find(other_units, unit) != other_units.end();
  }

  Kind kind = Kind::kOutputDiffers;
  Blame blame;
  // Further units with the same stage and cause.
  std::vector<UnitId> other_units;
  // Set only if experiments confirmed it.
  std::optional<Dimension> cause;
  // Further confirmed causes of the same source lines.
  Dimensions other_causes;
  // In place of a dimension: an autotuner timed its way to another choice.
  bool autotuned = false;
  std::string evidence;
  // The source lines at fault, as FILE:LINE.
  std::vector<std::string> sites;
  Cure cure;
  // Indexes of the check's runs.
  std::vector<int> witnesses;
  std::set<std::string> outputs;
  // That of the most important of those. A failure has no outputs, and comes first.
  Importance importance = Importance::kArtifact;
  // The output that shows it best, in two runs. Where one lacks it, that has no location.
  std::string shown_output;
  std::array<WrittenFile, 2> shown_files;
  // The compiler's own words, if a run failed.
  std::string message;
  std::vector<std::string> rejected_lines;
  // No experiments have been made for it.
  bool pending = false;
};

}  // namespace lockstep
