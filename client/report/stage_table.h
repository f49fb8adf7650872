#pragma once

// The stages of one run, set against those of the other runs of its target.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client/report/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep::client {

struct UnitStages {
  enum class Mark : uint8_t {
    kIdle,     // All runs agree, and the stage left its subject as it was.
    kChanges,  // All runs agree.
    kParts,    // The runs part here, for good.
    kStrays,   // They part here, and meet again.
    kDiffers,  // They had parted before.
  };
  static constexpr uint64_t kAbsent = ~uint64_t{0};

  const v1::Unit* unit = nullptr;
  // For each distinct trace, its digest of each of these stages. Empty if they are the unit's own.
  std::vector<std::vector<uint64_t>> digests;
  std::vector<Mark> marks;
  // Runs.
  std::vector<int> lack_unit;
  std::vector<int> have_more_stages;
  bool parts = false;
};

struct StageTable {
  std::string target;
  int shown_run = 0;
  // The runs that have a trace, and for each the index of its own among the distinct ones.
  std::vector<int> runs;
  std::vector<size_t> trace_of;
  std::unique_ptr<v1::Trace> trace;
  std::vector<UnitStages> units;
  std::vector<int> have_more_units;
  bool parts = false;
};

// One for each target, of its first run that has a trace; or only that of `run`, unless it is
// negative.
absl::StatusOr<std::vector<StageTable>> ReadStageTables(const v1::Check& check, BlobSource blobs,
                                                        int run = -1);

}  // namespace lockstep::client
