#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/trace/content_digest.h"
#include "compiler_core/trace/stage_reader.h"

namespace lockstep::engine {

// An index that names nothing.
inline constexpr int kNoIndex = -1;

// One program in one process. When it starts another in its place, that is its child.
struct Process {
  // The program's base name, with links resolved; and as its caller named it.
  std::string_view name() const;
  std::string_view called() const;
  bool failed() const { return wait_status.value_or(0) != 0; }

  int parent = kNoIndex;
  std::vector<int> children;
  // The child that took its place.
  int successor = kNoIndex;
  // A copy of its parent that started no program. It has the parent's name, but no arguments.
  bool forked = false;
  bool threaded = false;
  bool own_allocator = false;
  // Its standard output is a device, such as /dev/null.
  bool silenced = false;

  std::string program;
  std::string directory;
  // As the run saw them.
  std::vector<std::string> arguments;
  std::shared_ptr<const std::vector<std::string>> environment;
  // See wire::Event::kStart.
  uint64_t input = 0;
  uint64_t output = 0;
  std::optional<int> wait_status;

  // Indexes of files, in the order of first use.
  std::vector<int> reads;
  std::vector<int> writes;
  // Stage files, which are large and so read on demand.
  std::vector<std::string> stage_files;
  // Set if this is no real process, but a program that its parent compiled. Such ones come last,
  // and are not among the children of their parent.
  std::optional<CompiledProgram> compiled;
  // For such a program: the stage that it never came out of, if any.
  std::string died_in;
};

// One content of one file. A file that is written anew gets a new version.
struct FileVersion {
  struct Writer {
    int process = kNoIndex;
    // It got the file as its standard output, and may not have written a byte.
    bool inherited = false;
  };

  // Its last name.
  std::string path;
  std::optional<ContentDigest> digest;
  std::vector<Writer> writers;
  // The version that this one was edited from.
  int previous = kNoIndex;
  // It began as what lay there before the run, if anything did.
  bool continues_input = false;
  // The process that deleted or overwrote it, or kNoIndex.
  int retired_by = kNoIndex;
  // It was still there at the end of the run.
  bool survives = false;
  // For a program's code or cache key, which is no real file: what its compiler calls it.
  std::string label;

  bool is_key() const { return label.ends_with("cache key"); }
  bool is_autotune_winner() const { return label == "autotune winner"; }
};

// The use of a file or folder that was there before the run.
struct InputUse {
  std::string path;
  int process = kNoIndex;
  // It was read. Otherwise the process only asked for its existence or age, or updated it in place.
  bool opened = false;
};

// One start of a program that the preloaded library cannot control. Its own writes are not traced.
struct UncontrolledCall {
  std::string program;
  // The process that started it.
  int caller = kNoIndex;
  // Its standard output, as in wire::Event::kUncontrolled; and the file that this is, if any.
  uint64_t output = 0;
  int output_file = kNoIndex;
  // The run's files that its arguments name, each with its digest before the call.
  std::vector<std::pair<int, ContentDigest>> named_files;
};

struct SocketAddress {
  auto operator<=>(const SocketAddress&) const = default;
  // Such as "127.0.0.1:80".
  std::string Text() const;

  // An IP address, the path of a Unix socket, or "@" and an abstract name.
  std::string name;
  // Zero for a Unix socket.
  uint16_t port = 0;
};

// The processes of a run and the files that passed between them. Paths are as the user has them.
// Indexes rise with time, and process 0 is the root.
struct RunTrace {
  bool Descends(int process, int ancestor) const;
  // The process with all that descend from it.
  std::vector<int> Family(int process) const;
  // The program that a process ended as.
  int Last(int process) const;
  // The one process that is responsible for a file's content.
  int AuthorOf(int file) const;
  // `text` without the parts of names that are chosen anew in each run.
  std::string Masked(std::string_view text) const;
  void SetRootStatus(int wait_status);

  std::vector<Process> processes;
  std::vector<FileVersion> files;
  std::map<std::string, int> latest;
  // Binaries whose work is not traced, such as static ones.
  std::set<std::string> unseen_programs;
  std::vector<UncontrolledCall> uncontrolled_calls;
  // Files that changed during the run and were then read, though no process was seen writing them.
  std::set<std::string> untraced_files;
  // Those outside the system's folders and installed packages, in order. A use may be repeated.
  std::vector<InputUse> inputs;
  // The fixed ports and abstract names that it bound or tried to; all that it served; and called.
  std::set<SocketAddress> bound;
  std::set<SocketAddress> served;
  std::set<SocketAddress> called;
  // The errno and path of writes that failed.
  std::vector<std::pair<int, std::string>> faults;
  // Where the user has the tree, and where the run saw it.
  std::string tree;
  std::string shown_tree;
  // See TemporaryNames.
  std::string temporary_folder;
  std::string temporary_ids;
};

// Reads the events and finds the stage files in a run's folder.
absl::StatusOr<RunTrace> ReadRunTrace(const std::string& folder, const std::string& shown_tree,
                                      const std::string& tree);

// The process's compilations. One that the probe chose not to trace has no steps.
absl::StatusOr<std::vector<PassTrace>> ReadPassTraces(const Process& process);

}  // namespace lockstep::engine
