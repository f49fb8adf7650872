#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// What the supervisor is to set up and start. It reads this from the run's folder.
struct Plan {
  static constexpr char kFile[] = "plan";
  // Before the run's folder, makes the supervisor become the command.
  static constexpr char kLaunchOption[] = "--launch";

  // Whether to make a mount namespace. Without one, nothing below up to `moved_tree` applies.
  uint64_t private_mounts = 0;
  // Folders to overlay, outer ones first. Layer N writes to layers/N in the run's folder.
  std::vector<std::string> layers;
  // Files and folders in the layers that the run is not to see, sorted.
  std::vector<std::string> hidden;
  std::string scratch;
  // Where the run's folder appears.
  std::string shown_folder;
  std::string tree;
  // A copy to mount over the tree, if the tree is no layer.
  std::string tree_copy;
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
}  // namespace report

// In the run's folder. Without the first, standard input is empty.
inline constexpr char kStdinFile[] = "stdin";
inline constexpr char kStdoutFile[] = "stdout";
inline constexpr char kStderrFile[] = "stderr";

inline std::string LayerFolder(const std::string& run_folder, size_t index) {
  return run_folder + "/layers/" + std::to_string(index);
}

}  // namespace lockstep
