#pragma once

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
  // Before the run's folder, makes the supervisor become the command.
  static constexpr char kLaunchOption[] = "--launch";

  // Which system calls the supervisor examines: see call_watch.h.
  enum Watch : uint8_t { kWatchNothing, kWatchUncontrolled, kWatchAll };

  // Non-zero: make a mount namespace in which all is read-only but for `mounts`.
  uint64_t private_mounts = 0;
  // Non-zero: there is no namespace. Landlock refuses all writes but those that `mounts` allow.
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
  // A second place for the tree to appear.
  std::string moved_tree;
  // Non-zero: make a PID namespace, in which the command has this id.
  uint64_t first_process_id = 0;

  // Folders to make, and pairs of files to copy (from, to), before the command starts.
  std::vector<std::string> folders;
  std::vector<std::string> copies;
  // Non-zero: standard input is a pipe with one line break in it, which shows whether it is read.
  uint64_t withhold_input = 0;
  uint64_t pin_addresses = 0;
  uint64_t umask = 022;
  std::string directory;
  // Empty: only try the set-up.
  std::vector<std::string> command;
  std::vector<std::string> environment;
  // If not empty, this starts instead, with the supervisor's own streams and environment. Its last
  // words are those that start the command.
  std::vector<std::string> debugger;

  std::string Serialize() const;
  static std::optional<Plan> Parse(std::string_view bytes);
};

// The supervisor writes lines of "WORD TEXT" to its standard output.
namespace report {
inline constexpr char kError[] = "error";      // The set-up failed.
inline constexpr char kNoLayer[] = "nolayer";  // This layer's index could not be mounted.
inline constexpr char kNoPin[] = "nopin";      // Address randomisation stayed on.
inline constexpr char kKilled[] = "killed";    // The name of a process that had not finished.
inline constexpr char kReadInput[] = "input";  // The withheld standard input was read.
inline constexpr char kStatus[] = "status";    // The command's wait status.
inline constexpr char kCpu[] = "cpu";          // Microseconds, of the command and all it started.
inline constexpr char kMemory[] = "memory";    // KiB, of the largest of those.
// Of watched calls. A path or name follows, in which "\\n" is a line break and "\\\\" a backslash.
inline constexpr char kWrite[] = "write";    // A file was to be made or changed.
inline constexpr char kRemove[] = "remove";  // A file was to be deleted, renamed or replaced.
inline constexpr char kCall[] = "call";      // A Unix socket or named pipe was to be used.
inline constexpr char kRead[] = "read";      // A real file was to be read in place of its copy.
inline constexpr char kBind[] = "bind";      // A fixed port or abstract name was to be bound.
}  // namespace report

// In the run's folder. Without the first, standard input is empty.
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
