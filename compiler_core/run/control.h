#pragma once

// The page that all processes of a run share. Needs libc alone.

#include <linux/limits.h>

#include <atomic>
#include <cstdint>

#include "base/mix.h"

namespace lockstep::engine {

// A dimension with this value is left to the system: neither chosen nor repeatable.
inline constexpr uint64_t kSystemValue = 0;

// The low two bits of a value for the heap, threads or directory order. The rest is its seed.
enum class Order : uint8_t { kPlain, kAscending, kDescending, kShuffled };
constexpr Order OrderOf(uint64_t value) { return static_cast<Order>(value & 3); }
constexpr uint64_t SeedOf(uint64_t value) { return value >> 2; }

// A shuffle of processes with this bit takes turns between jobs, and so makes them overlap.
inline constexpr uint64_t kInterleaved = 8;

inline constexpr int64_t kSecond = 1'000'000'000;

// Remembers a set of times, in seconds. It may also claim a few that it was never given.
class TimeFilter {
 public:
  void Add(int64_t time) { words_[Index(time) / 64] |= Bit(time); }
  bool Has(int64_t time) const { return (words_[Index(time) / 64] & Bit(time)) != 0; }

 private:
  static constexpr uint64_t kWords = 4096;
  static uint64_t Index(int64_t time) { return Mix(time, 0) % (kWords * 64); }
  static uint64_t Bit(int64_t time) { return uint64_t{1} << Index(time) % 64; }

  std::atomic<uint64_t> words_[kWords];
};

// An overlay gets whichever device number is free, and compilers put that into names: clang does,
// for OpenMP's kernels. So a run is shown one that is the same each time.
struct DeviceAlias {
  uint64_t actual;
  uint64_t shown;
};

// All but the atomics is written before the run starts. Strings end in NUL.
struct Control {
  static constexpr int kSlots = 1024;
  static constexpr int kCounters = 4096;
  static constexpr int kDevices = 256;
  static constexpr int kInputs = 4096;
  static constexpr char kListsByName = 'n';
  static constexpr char kListsByCreation = 'c';

  uint64_t heap;
  uint64_t random;
  uint64_t threads;
  uint64_t directory_order;
  // What the clock shows at the start, in seconds since 1970.
  int64_t clock;
  // How many seconds older the tree's files look.
  int64_t file_age;
  // Non-zero: so do all other files.
  int32_t ages_all_inputs;
  // Where there is no PID namespace: the first id that getpid gives out.
  int32_t first_process_id;
  // The system's clock at the start, in nanoseconds. Files changed since then are the run's.
  int64_t started;
  // Non-zero: calls to other machines fail.
  int32_t offline;
  // The inode of the pipe that stands for a standard input which the run was not given, or zero.
  uint64_t withheld_input;
  // Up to the first that is all zero.
  DeviceAlias devices[kDevices];

  char host_name[64];
  char user_name[32];
  // Where the run sees the tree.
  char tree[PATH_MAX];
  // Where the user's tree lies, if paths into it have to be turned toward `tree`.
  char guarded_tree[PATH_MAX];
  char temporary_folder[PATH_MAX];
  // See TemporaryNames::ids.
  char temporary_ids[512];
  char library[PATH_MAX];
  char tap[PATH_MAX];
  // NAME=FOLDER: a search path that has to start with that folder in every process.
  char search_path[PATH_MAX];
  // What goes through the tap: prefixes of program names and of library names, space-separated.
  char tapped_programs[512];
  char tapped_libraries[512];
  // How the user's file systems list folders: strings of kListsByName or kListsByCreation and a
  // folder, such as "c/dev/shm". The first whose folder holds a path applies, and the last has no
  // folder. Empty unless the order of listings is held still.
  char listing_rules[PATH_MAX];

  // Bytes of deleted files that may still be kept.
  std::atomic<int64_t> retire_budget;
  std::atomic<int32_t> events_lost;
  // How far sleeping has moved the clock, in nanoseconds.
  std::atomic<int64_t> slept;
  // The times that the run gave to files on purpose. Those are not aged.
  TimeFilter chosen_times;
  // Hashes of the uses of inputs that have been logged.
  std::atomic<uint64_t> inputs_logged[kInputs];
  std::atomic<uint32_t> makes_listed;
  // How often a command has started, by its hash.
  std::atomic<uint32_t> occurrences[kCounters];
  // The real id behind each one that getpid gave out.
  std::atomic<uint32_t> process_count;
  std::atomic<int32_t> real_process_ids[kCounters];

  // A futex that wakes the supervisor.
  std::atomic<int32_t> doorbell;
  // Futexes that hold the ids of processes that await their turn. The supervisor clears them.
  std::atomic<int32_t> waiting[kSlots];
  // Processes that are asleep for a set time.
  std::atomic<int32_t> sleeping[kSlots];
};

}  // namespace lockstep::engine
