#pragma once

// Lines up the stages of one run, the shown run, with those of the other runs of its target. This
// is the data behind `lockstep show --stages` and the viewer.
//
// Units are paired by name and tool. Within a unit, the n-th stage with some name and subject (the
// function or module that it worked on) is paired with the n-th such stage of the other run. Each
// stage then gets a mark, by following each subject's digests through the unit. Runs with identical
// traces share one blob, so each distinct trace is loaded and aligned once.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client/report/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep::client {

struct UnitStages {
  enum class Mark : uint8_t {
    kUnchanged,    // All runs agree, and the stage left its subject as it was.
    kChanges,      // All runs agree, and the stage changed its subject.
    kDiverges,     // The runs start to differ here, and stay different.
    kReconverges,  // The runs start to differ here, and agree again later.
    kDiffers,      // The runs already differed before this stage.
  };
  // Stands for the digest of a stage that a run does not have.
  static constexpr uint64_t kAbsent = ~uint64_t{0};

  const v1::Unit* unit = nullptr;
  // For each distinct trace, its digest for each stage of `unit`. Empty if they equal the shown
  // run's.
  std::vector<std::vector<uint64_t>> digests;
  // One for each stage of `unit`.
  std::vector<Mark> marks;
  // Indexes of runs.
  std::vector<int> runs_without_unit;
  std::vector<int> runs_with_more_stages;
  // Whether some stage is marked kDiverges.
  bool diverges = false;
};

struct StageTable {
  std::string target;
  int shown_run = 0;
  // The runs that have a trace, and for each its index into UnitStages::digests.
  std::vector<int> runs;
  std::vector<size_t> trace_of;
  // The shown run's trace, which `units` point into.
  std::unique_ptr<v1::Trace> trace;
  std::vector<UnitStages> units;
  std::vector<int> runs_with_more_units;
  bool diverges = false;
};

// Returns a table for each target, showing its first run that has a trace. If `run` is not
// negative, returns only the table that shows that run.
absl::StatusOr<std::vector<StageTable>> ReadStageTables(const v1::Check& check, BlobSource blobs,
                                                        int run = -1);

}  // namespace lockstep::client
