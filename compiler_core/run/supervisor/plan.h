#pragma once

// The protocol between the engine and the supervisor: the plan that goes in, and the report that
// comes out. Both sides are built from this header, so the format needs no version.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine {

// What a run finds at one path, and below it up to the next Mount.
struct Mount {
  enum Kind : uint8_t {
    kOverlay,   // The real folder, with a layer of the run's own on top.
    kReadOnly,  // The real file or folder. A socket or named pipe works as usual.
    kWritable,  // The real file or folder, which the run may change.
    kStandIn,   // The file or folder `source`.
  };

  uint64_t kind = kReadOnly;
  std::string target;
  std::string source;
};

// What the supervisor is to set up and start. It reads this from the run's folder.
struct Plan {
  static constexpr char kFile[] = "plan";
  // `lockstep-supervisor --launch RUN_FOLDER` executes the plan's command directly. A debugger is
  // given this command line.
  static constexpr char kLaunchOption[] = "--launch";

  // Which system calls the supervisor examines: see call_watch.h.
  enum Watch : uint8_t { kWatchNothing, kWatchUncontrolled, kWatchAll };

  // If not zero, enter a mount namespace in which everything is read-only except `mounts`.
  uint64_t private_mounts = 0;
  // If not zero, there is no namespace, and Landlock refuses all writes that `mounts` do not allow.
  uint64_t landlock = 0;
  // Without a namespace: the folder that holds the run's copies, each at its own path.
  std::string mirror;
  uint64_t watch = kWatchNothing;
  // Outer ones first. An overlay at index N writes to layers/N in the run's folder.
  std::vector<Mount> mounts;
  // Files and folders in the overlays that the run is not to see, sorted.
  std::vector<std::string> hidden;
  // Where the run's folder appears.
  std::string shown_folder;
  std::string tree;
  // If not empty, the tree is also mounted at this path.
  std::string moved_tree;
  // If not zero, enter a PID namespace, in which the command gets this id.
  uint64_t first_process_id = 0;

  // Folders to make, and pairs of files to copy (from, to), before the command starts.
  std::vector<std::string> folders;
  std::vector<std::string> copies;
  // If not zero, standard input is a pipe that holds one line break. If that is gone at the end,
  // the command has read its input.
  uint64_t withhold_input = 0;
  // If not zero, turn address space randomisation off.
  uint64_t pin_addresses = 0;
  uint64_t umask = 022;
  std::string directory;
  // If this is empty, the supervisor only tries the set-up, and reports whether it works.
  std::vector<std::string> command;
  std::vector<std::string> environment;
  // If not empty, this command line is started instead of `command`, with the supervisor's own
  // streams and environment. It ends with the words that launch the command: see kLaunchOption.
  std::vector<std::string> debugger;

  std::string Serialize() const;
  static std::optional<Plan> Parse(std::string_view bytes);
};

// The supervisor reports by writing lines of "WORD TEXT" to its standard output, such as "cpu
// 1520000" or "write /opt/out/a.o". These are the words.
namespace report {
inline constexpr char kError[] = "error";      // The set-up failed.
inline constexpr char kNoLayer[] = "nolayer";  // The overlay with this index could not be mounted.
inline constexpr char kNoPin[] = "nopin";      // Address randomisation stayed on.
inline constexpr char kKilled[] = "killed";    // The name of a process that had not finished.
inline constexpr char kReadInput[] = "input";  // The withheld standard input was read.
inline constexpr char kStatus[] = "status";    // The command's wait status.
inline constexpr char kCpu[] = "cpu";          // CPU microseconds of all the run's processes.
inline constexpr char kMemory[] = "memory";    // Peak KiB of the largest process.
// These report watched calls. A path or a name follows, in which a line break is written as \n and
// a backslash is doubled.
inline constexpr char kWrite[] = "write";    // A file was to be made or changed.
inline constexpr char kRemove[] = "remove";  // A file was to be deleted, renamed or replaced.
inline constexpr char kCall[] = "call";      // A Unix socket or named pipe was to be used.
inline constexpr char kRead[] = "read";      // A real file was to be read in place of its copy.
inline constexpr char kBind[] = "bind";      // A fixed port or abstract name was to be bound.
}  // namespace report

// Files in the run's folder. If the first does not exist, standard input is empty.
inline constexpr char kStdinFile[] = "stdin";
inline constexpr char kStdoutFile[] = "stdout";
inline constexpr char kStderrFile[] = "stderr";
// The folders whose real files the user lets the run change, each ending in NUL.
inline constexpr char kAllowedFile[] = "allowed";

// Whether `path` is `folder` or lies in it. Both are absolute and normalised.
inline bool LiesIn(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

// Whether `path` is a device or a setting of the kernel. Those stay usable in every view.
inline bool IsKernelFile(std::string_view path) {
  return LiesIn(path, "/proc") || LiesIn(path, "/sys") ||
         (LiesIn(path, "/dev") && !LiesIn(path, "/dev/shm"));
}

inline std::string LayerFolder(const std::string& run_folder, size_t index) {
  return run_folder + "/layers/" + std::to_string(index);
}

}  // namespace lockstep::engine
