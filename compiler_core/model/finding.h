#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/model/change.h"
#include "compiler_core/model/dimension.h"
#include "compiler_core/model/unit.h"
#include "compiler_core/model/written_file.h"

namespace lockstep::engine {

// Lower values come first.
enum class Importance : uint8_t {
  // An executable, a library, an object, a package or generated code.
  kArtifact,
  kOther,
  // A stamp, a dependency file, a log or the like.
  kByproduct,
};

// The stage at fault, and what there is to show of it.
struct Blame {
  UnitId unit;
  std::string tool;
  std::string stage;
  std::string detail;
  // What the stage took and gave in two runs, where that is known. Either all of `after` or none.
  std::array<std::string, 2> before;
  std::array<std::string, 2> after;
  // `after` is IR, and not the content of a file.
  bool is_ir = false;
  // What the difference means for the compiler's cache.
  std::string remark;
};

struct Cure {
  // Whether both are advice, or both were verified with the same flags and variables. The values
  // of flags may differ, as those of -frandom-seed do from file to file.
  bool IsLike(const Cure& other) const;

  // A verified remedy, or else advice.
  std::string text;
  // The runs that verified the remedy. Zero for advice.
  int runs = 0;
  // The remedies that did not help.
  std::vector<std::string> failed;
  // The change that was verified.
  Change change;
};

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

}  // namespace lockstep::engine
