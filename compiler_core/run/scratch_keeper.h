#pragma once

// Keeps the scratch space of a check near the size of a few runs, however many it makes.
//
// Runs are compared by digests and traces, and those stay. The content of the files that they wrote
// is needed far less often, so the keeper does three things:
// - Files with equal content become hard links to one copy.
// - Before more runs start, older files are deleted, the largest first, until those that are left
//   fit a small allowance. It never deletes the files of witnesses, which the report stores and
//   shows, or a file that some job has taken as an input.
// - A long batch of large runs is made a few runs at a time, with those two steps in between.
//
// So a caller can count on the files of the witnesses, and on those of the last two runs until it
// starts another. See Lab::WithFiles for the rest.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// For one thread at a time.
class ScratchKeeper : public Runner {
 public:
  // Gives the digest of each of a run's outputs, by name.
  using OutputDigests = std::function<std::map<std::string, uint64_t>(const RunRecord&)>;

  static constexpr uint64_t kUsualAllowance = 8 << 20;

  ScratchKeeper(Runner& runner, OutputDigests outputs, uint64_t allowance = kUsualAllowance);

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override;
  int width() const override { return runner_.width(); }

 private:
  struct Entry {
    std::weak_ptr<const RunRecord> run;
    // A hash of the files that were hidden from the run.
    size_t view = 0;
    bool is_witness = false;
    // Absent until they are needed.
    std::optional<std::map<std::string, uint64_t>> outputs;
  };
  // One copy on the disk, with each run that has a link to it and the link's path.
  struct Content {
    uint64_t bytes = 0;
    bool can_drop = false;
    std::vector<std::pair<std::shared_ptr<const Entry>, std::string>> links;
  };
  // The two halves of the digest, the mode, and the modification time if the command chose it.
  using Key = std::tuple<uint64_t, uint64_t, unsigned, int64_t>;

  size_t BatchSize() const;
  void Admit(const RunRequest& request, const Run& run);
  // Returns the bytes that the file takes. Without a digest it is not shared.
  uint64_t AddFile(const std::string& path, const std::optional<ContentDigest>& digest,
                   bool can_drop);
  void ChooseWitnesses(size_t view);
  void MakeRoom();

  Runner& runner_;
  const OutputDigests outputs_;
  const uint64_t allowance_;
  // Nanoseconds since 1970, on the clock that stamps files.
  const int64_t started_;

  // In the order of the runs.
  std::vector<std::shared_ptr<Entry>> entries_;
  std::map<Key, Content> contents_;
  uint64_t unshared_files_ = 0;
  // The files that jobs take as inputs.
  std::set<std::string> inputs_;
  uint64_t largest_run_ = 0;
  // The folder that holds the runs' folders. Empty before the first run.
  std::string place_;
};

}  // namespace lockstep::engine
