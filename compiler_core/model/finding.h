#pragma once

// What the engine has found out about one defect: which unit and stage are at fault, for what
// cause, at which source lines, and what helps. explain/ fills these in, and the workflows turn
// them into the protocol's v1::Finding.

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

// How much an output matters to the user. Lower values are examined and reported first.
enum class Importance : uint8_t {
  // An executable, a library, an object, a package or generated code.
  kArtifact,
  kOther,
  // Compiled code that differs only in its debug information.
  kDebugInfo,
  // A stamp, a dependency file, a log or the like.
  kByproduct,
};

// How the binaries of an in-process compile differ, from the least difference to the greatest.
enum class MachineCode : uint8_t {
  kNotExamined,
  kOnlyDebugInfo,
  kSameInstructions,
  kOtherInstructions
};

// The stage at fault, and the IR or files that show the fault.
struct Blame {
  UnitId unit;
  std::string tool;
  std::string stage;
  // A clause that narrows the blame, such as "function main".
  std::string detail;
  // If the stage left invalid IR and the compile only failed in a later stage: that stage.
  std::string failed_later_in;
  // The stage's input and output in each of two runs, where they are known. `after` is known for
  // both runs or for neither.
  std::array<std::string, 2> before;
  std::array<std::string, 2> after;
  // `after` is IR, and not the content of a file.
  bool is_ir = false;
  // A clause on what the difference means for the compiler's cache, if anything.
  std::string remark;
};

// What a finding recommends: a remedy that was verified by reruns, or else advice that was not.
struct Cure {
  // Whether both are advice, or both were verified with the same flags and variables. The values
  // of flags may differ, as those of -frandom-seed do from file to file.
  bool IsLike(const Cure& other) const;

  // Such as "add -objtemp", or "sort the directory listing before using it".
  std::string text;
  // The number of runs that verified the remedy. Zero for advice.
  int runs = 0;
  // The remedies that did not help.
  std::vector<std::string> failed;
  // The change that was verified, or that helps although the output still follows another cause.
  Change change;
};

// A line of Python at fault. The members are those of v1::Place.
struct Place {
  std::string site;
  std::string function;
  std::string source;
  std::string made_at;
  std::string made_source;
  std::string elements;
  std::string digest;
  std::string made_digest;
  // As in Reports::Site. It only chooses the advice, and is not stored.
  std::string kind;
};

// A loop in native code that turns addresses into an order. The members are those of v1::Finding.
struct NativeLoop {
  std::string site;
  std::vector<std::string> stack;
  std::vector<std::string> allocated_at;
  std::vector<std::string> candidates;
  std::vector<std::string> notes;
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
    kLatent,
    kRanksDiffer,
    kRankSpecific
  };

  bool Lists(const UnitId& unit) const {
    return blame.unit == unit || std::ranges::find(other_units, unit) != other_units.end();
  }

  Kind kind = Kind::kOutputDiffers;
  Blame blame;
  // Further units with the same stage and cause.
  std::vector<UnitId> other_units;
  // Set only if experiments confirmed the cause.
  std::optional<Dimension> cause;
  Address address = Address::kHeap;
  // Further confirmed causes of the same source lines.
  Dimensions other_causes;
  // The cause is no dimension: an autotuner measured other times, and chose another configuration.
  bool autotuned = false;
  // A clause on how the cause was confirmed, or on why none is known.
  std::string evidence;
  // The source lines at fault, as FILE:LINE.
  std::vector<std::string> sites;
  std::vector<Place> places;
  NativeLoop loop;
  Cure cure;
  // The indexes of the check's runs that show the defect.
  std::vector<int> witnesses;
  // The names of the outputs that the defect changes.
  std::set<std::string> outputs;
  // The importance of the most important of `outputs`. A failure has no outputs, and comes first.
  Importance importance = Importance::kArtifact;
  // The output that shows the defect best, and its file in two runs. If a run lacks the output, its
  // file has no location.
  std::string shown_output;
  std::array<WrittenFile, 2> shown_files;
  // What a diff calls those two.
  std::array<std::string, 2> sides = {"one run", "another"};
  MachineCode machine_code = MachineCode::kNotExamined;
  // The compiler's own words, if a run failed.
  std::string message;
  // The lines of generated code that a compiler refused, each as "a.cu:12: text".
  std::vector<std::string> rejected_lines;
  // For kRankSpecific: the ranks' own numbers may hide a further difference between them.
  bool leaves_unjudged = false;
  // The experiments for this finding have yet to be made, as `lockstep explain` does.
  bool pending = false;
};

}  // namespace lockstep::engine
