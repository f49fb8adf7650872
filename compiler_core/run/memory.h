#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep::engine {

// Limits how many runs go at once, so that they fit into the memory of the machine or of the job's
// control group. Before a batch, the free memory is divided by the largest process of any earlier
// run. During a batch, the width is halved if nine tenths of that memory are used up. The class is
// thread-safe.
class MemoryGuard {
 public:
  explicit MemoryGuard(int jobs) : width_(jobs) {}

  // How many runs may go at once. It never grows.
  int width() const { return width_; }

  // Call this after each run, with the peak memory of its largest process.
  void Learn(uint64_t peak_bytes);
  // Call this before each batch of runs.
  void Plan();

  // Call this often during a batch, with the number of runs that go at once.
  void Watch(int running);

 private:
  std::atomic<int> width_;
  std::atomic<uint64_t> largest_run_ = 0;
  std::atomic<uint64_t> free_before_ = 0;
};

}  // namespace lockstep::engine
