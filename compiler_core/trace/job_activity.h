#pragma once

// What the event log says about parallel jobs: when each process lived, and what it touched.
// run/races.h finds the races in this. It is logged only while the dimension `threads` has a value.

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace lockstep::engine {

struct JobActivity {
  // The life of a process as its parent saw it, in nanoseconds of the monotonic clock.
  struct Lifetime {
    static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

    int64_t spawned = 0;
    int64_t reaped = kNever;
    // The parent blocked to wait for it, and so had nothing else to start.
    bool awaited = false;
  };

  struct Touch {
    enum class Kind : uint8_t {
      kRead,
      // Writing, renaming, deleting or setting permissions.
      kChange,
      // Making a folder, a symbolic link or a named pipe.
      kCreate,
      kList,
      // A listing that shows the order in which the folder's entries were made.
      kListByCreation,
      // The process had an open descriptor for writing to it.
      kHold,
    };

    bool changes() const { return kind == Kind::kChange || kind == Kind::kCreate; }

    Kind kind = Kind::kRead;
    int process = 0;
    // A file or folder. For kHold it may also be "-" for the run's standard output, or a pipe's
    // name such as "pipe:[4711]".
    std::string path;
    // For a listing: the names that can make a difference to the process.
    std::string pattern;
  };

  // All of these name processes by their index in RunTrace::processes.
  std::map<int, Lifetime> lifetimes;
  // The processes whose children start without waiting for a turn, each with its process id.
  std::map<int, uint64_t> job_runners;
  // In the order in which they happened.
  std::vector<Touch> touches;
  // By the last one or two components of a path: the processes that asked for such a path in any
  // way, whether or not there was a file.
  std::map<std::string, std::vector<int>, std::less<>> lookups;
  // By a pipe's name: the jobs that had it as their standard input.
  std::multimap<std::string, int> pipe_readers;
};

}  // namespace lockstep::engine
