#pragma once

// The control block: memory that all processes of a run share.
//
// The engine writes a Control into the run's folder, and the supervisor and the preloaded library
// map that file. Its plain fields tell the library which conditions to impose. Its atomic fields
// hold the state that processes have in common, such as counters and the scheduler's futexes. Guest
// code includes this header, so it needs libc alone.

#include <linux/limits.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/mix.h"
#include "compiler_core/run/loop_search.h"

namespace lockstep::engine {

// A dimension with this value is left to the system: neither chosen nor repeatable.
inline constexpr uint64_t kSystemValue = 0;

// A value for the heap, threads or directory order has an Order in its low two bits, and a seed in
// the others.
enum class Order : uint8_t { kPlain, kAscending, kDescending, kShuffled };
constexpr Order OrderOf(uint64_t value) { return static_cast<Order>(value & 3); }
constexpr uint64_t SeedOf(uint64_t value) { return value >> 2; }

// If a shuffled value for threads has this bit, parallel jobs take turns process by process, so
// that they overlap. Otherwise one job finishes before the next starts.
inline constexpr uint64_t kInterleaved = 8;

inline constexpr int64_t kSecond = 1'000'000'000;

// A set of numbers, kept as a Bloom filter with one hash. It has false positives, but no false
// negatives.
class BloomFilter {
 public:
  void Add(uint64_t number) { words_[Index(number) / 64] |= Bit(number); }
  bool Has(uint64_t number) const { return (words_[Index(number) / 64] & Bit(number)) != 0; }

 private:
  static constexpr uint64_t kWords = 4096;
  static uint64_t Index(uint64_t number) { return Mix(number, 0) % (kWords * 64); }
  static uint64_t Bit(uint64_t number) { return uint64_t{1} << Index(number) % 64; }

  std::atomic<uint64_t> words_[kWords];
};

// The number that stands for a file's name in a BloomFilter.
constexpr uint64_t HashOfName(std::string_view name) {
  uint64_t hash = 0;
  for (const char c : name) hash = Mix(hash, c);
  return hash;
}

// The number that stands for a program's name in a value of the dimension `memory`. It is not zero.
constexpr uint32_t NumberOfProgram(std::string_view name) { return HashOfName(name) >> 40 | 1; }

// A processor that a run may be shown in place of a newer one of the same vendor.
struct OlderProcessor {
  bool is_amd;
  // Its family, model and stepping, and its name, as CPUID gives them.
  uint32_t signature;
  std::array<char, 48> name;
};
inline constexpr OlderProcessor kOlderProcessors[] = {
    {false, 0x000306d4, {"Intel(R) Core(TM) i7-5600U CPU @ 2.60GHz"}},
    {true, 0x00800f12, {"AMD EPYC 7351 16-Core Processor"}}};

// Maps a device number to the one that stat reports in a run. An overlay gets whichever number is
// free, and some compilers put that number into names, as clang does for OpenMP kernels.
struct DeviceAlias {
  uint64_t actual;
  uint64_t shown;
};

// All fields but the atomic ones are written before the command starts. Strings end in NUL.
struct Control {
  static constexpr int kSlots = 1024;
  static constexpr int kCounters = 4096;
  static constexpr int kDevices = 256;
  static constexpr int kInputs = 4096;
  static constexpr char kListsByName = 'n';
  static constexpr char kListsByCreation = 'c';

  // What a run is shown in place of this machine. A field that is zero changes nothing.
  struct Machine {
    // A value of `inodes` with which each file's number follows from its path.
    static constexpr uint64_t kInodesByPath = uint64_t{1} << 40;

    uint32_t cpus;
    // Counts kOlderProcessors from 1.
    uint32_t processor;
    uint32_t memory_percent;
    // A seed for other inode numbers.
    uint64_t inodes;
    // The id that stands for both the real user's and the real group's.
    uint32_t user;
    uint32_t real_user;
    uint32_t real_group;
    char kernel_release[65];
    // Whether the run's folder has a wire::kMachineFolder.
    int32_t has_files;
  };

  // The values of five dimensions: see conditions.h.
  uint64_t heap;
  uint64_t hash_seed;
  uint64_t random;
  uint64_t threads;
  uint64_t directory_order;
  Machine machine;
  // The factor for the budgets of preload/thread_order.h.
  int64_t thread_patience;
  // If not zero, threads log their turns: see stack_files.h.
  int32_t logs_turns;
  // How many times slower the machine seems, or kSystemValue. See preload/speed.h.
  int64_t slowness;
  int32_t slows_cycles;
  int32_t counts_time;
  // Whether new memory is filled, and with which bytes. See preload/stack.h for the other two.
  int32_t fills_memory;
  uint8_t heap_fill;
  uint8_t stack_fill;
  uint32_t stack_shift;
  uint32_t scrubbed_program;
  // If not zero, heap blocks get `heap_fill` only if their tags (stack_files.h) lie below this less
  // one, and zeros otherwise.
  uint32_t end_of_filled_tags;
  // By how many bytes executables are moved down: see mover/mover.cc.
  uint64_t executable_shift;
  // If not zero, programs that bypass libc get a follower: see preload/follower.h.
  int32_t follows_programs;
  // What the clock shows at the start, in seconds since 1970. Zero leaves the clock alone.
  int64_t clock;
  // How many seconds older the tree's files look.
  int64_t file_age;
  // If not zero, `file_age` also applies to files outside the tree.
  int32_t ages_all_inputs;
  // If not zero, getpid returns fake ids that start here. This is for runs without a PID namespace.
  int32_t first_process_id;
  // The real time at the start, in nanoseconds. A file whose ctime is not earlier counts as written
  // by the run.
  int64_t started;
  // If not zero, connections to other machines fail.
  int32_t offline;
  // If not zero, no named pipe from before the run can be opened.
  int32_t refuses_old_pipes;
  // If the check was not given its standard input, the run gets a dummy pipe instead. This is the
  // inode of that pipe, or zero.
  uint64_t withheld_input;
  // The list ends at the first entry that is all zero.
  DeviceAlias devices[kDevices];

  // The names to report instead of the real ones, if not empty.
  char host_name[64];
  char user_name[32];
  // Where the run sees the tree.
  char tree[PATH_MAX];
  // Without a mount namespace, the real path of the user's tree, which the library redirects to
  // `tree`. Otherwise empty.
  char guarded_tree[PATH_MAX];
  char temporary_folder[PATH_MAX];
  // See TemporaryNames::ids.
  char temporary_ids[512];
  // The paths of the preloaded library and of the tap.
  char library[PATH_MAX];
  char tap[PATH_MAX];
  // "NAME=FOLDER". In every process, the search path in the variable NAME has to start with FOLDER.
  char search_path[PATH_MAX];
  // A program is started through the tap if its name, or the name of a library that it loads,
  // starts with one of these words. Spaces separate the words.
  char tapped_programs[512];
  char tapped_libraries[512];
  // The order in which the user's file systems list folders. Each rule is a NUL-terminated string
  // of kListsByName or kListsByCreation and a folder, such as "c/dev/shm". The first rule whose
  // folder contains a path applies. The last rule has no folder, and applies to all other paths.
  // There are no rules unless the directory order is held.
  char listing_rules[PATH_MAX];
  // The run's JobOrder (job_order.h): the programs whose children start freely, separated by
  // spaces, and the names at which processes wait for their turn. With no programs, all jobs take
  // turns.
  char job_runners[128];
  BloomFilter contested;
  BloomFilter delayed_changes;
  BloomFilter delayed_uses;
  loop::Search loop_search;

  // How many more bytes of deleted files may be saved in wire::kRetiredFolder.
  std::atomic<int64_t> retire_budget;
  // Set by a process that could not write to the trace. The run then does not count.
  std::atomic<int32_t> events_lost;
  // Set by a process to which `slowness` may have made a difference.
  std::atomic<int32_t> felt_slowness;
  // Set by a process in which one thread may have done the others' work: see preload/starvation.h.
  std::atomic<int32_t> starved_threads;
  // Until when, on the system's monotonic clock, some process has a timer that will ring early.
  std::atomic<int64_t> hurried_until;
  // How far sleeping has moved the clock, in nanoseconds.
  std::atomic<int64_t> slept;
  // The modification times that the command set explicitly. Files with such a time are not aged.
  BloomFilter chosen_times;
  // A cache of the kInput events that were logged, by hash, to avoid logging them again.
  std::atomic<uint64_t> inputs_logged[kInputs];
  // Numbers the files in wire::kMakeFolder.
  std::atomic<uint32_t> makes_listed;
  // Numbers the processes that have the scattered heap.
  std::atomic<uint32_t> loop_logs;
  // How often a command has started, by its hash.
  std::atomic<uint32_t> occurrences[kCounters];
  // How many fake process ids have been given out, and the real id behind each.
  std::atomic<uint32_t> process_count;
  std::atomic<int32_t> real_process_ids[kCounters];

  // A futex that wakes the supervisor.
  std::atomic<int32_t> doorbell;
  // The ids of job runners, each at its value modulo the size.
  std::atomic<int32_t> running_jobs[kCounters];
  // One futex for each process that waits for its turn. It holds the id of that process, negated if
  // the process waits at a file, and with this bit if it is only delayed there. The supervisor
  // clears a slot to let the process go on.
  static constexpr int32_t kDelayed = 1 << 30;
  std::atomic<int32_t> waiting[kSlots];
  // The ids of the processes that are in a timed sleep. Free slots are zero.
  std::atomic<int32_t> sleeping[kSlots];
};

}  // namespace lockstep::engine
