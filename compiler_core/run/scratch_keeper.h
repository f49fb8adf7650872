#pragma once

// A Runner that wraps another, and keeps a check's scratch space near the size of a few runs,
// however many the check makes.
//
// Runs are compared by their digests and traces, which are always kept. The content of the files
// that they wrote is needed far less often, so the keeper does three things:
// - It replaces files that have equal content with hard links to one copy.
// - Before more runs start, it deletes older files, the largest first, until the rest fit a small
//   allowance. It never deletes the files of witnesses, which are the runs that the report stores
//   and shows, nor a file that a job uses as an input.
// - It splits a long batch of large runs into smaller batches, with those two steps in between.
//
// So a caller can rely on the files of the witnesses, and on those of the last two runs until it
// starts another run. Lab::WithFiles gets any others back by repeating the run.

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

// Not thread-safe.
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
    // A hash of the set of paths that were hidden from the run.
    size_t view = 0;
    bool is_witness = false;
    // The digests of the run's outputs, computed when they are first needed.
    std::optional<std::map<std::string, uint64_t>> outputs;
  };
  // One copy on the disk, with each run that has a link to it and the link's path.
  struct Content {
    uint64_t bytes = 0;
    bool can_drop = false;
    std::vector<std::pair<std::shared_ptr<const Entry>, std::string>> links;
  };
  // Files share a copy only if they agree in all of this: the two halves of the digest, the mode,
  // and the modification time if the command set it explicitly.
  using Key = std::tuple<uint64_t, uint64_t, unsigned, int64_t>;

  size_t BatchSize() const;
  void Admit(const RunRequest& request, const Run& run);
  // Returns the disk space that the file takes. A file without a digest is not shared.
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
