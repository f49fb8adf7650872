#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep::engine {

// Keeps the runs that go at once within the memory of the machine, or of the job's control group.
// Threads may share it.
class MemoryGuard {
 public:
  explicit MemoryGuard(int jobs) : width_(jobs) {}

  // How many runs may go at once. It never grows.
  int width() const { return width_; }

  // For each run that has ended: the size of its largest process.
  void Learn(uint64_t peak_bytes);
  // Comes before each batch of runs.
  void Plan();

  // Call it often while `running` runs go at once. Halves the width if they have used nearly all.
  void Watch(int running);

 private:
  std::atomic<int> width_;
  std::atomic<uint64_t> largest_run_ = 0;
  std::atomic<uint64_t> free_before_ = 0;
};

}  // namespace lockstep::engine
