#pragma once

// What happened in one run, as a graph: who read and wrote which artifacts.
//
// A node is either a process or an in-process compile, which is one program that a library (a JIT
// or a Python compiler) compiled inside a process. An artifact is one version of a file, or the
// code, cache key or autotuner's choice that an in-process compile gave. The engine follows a
// differing output backwards through this graph to the node where the difference began.
//
// Nodes and artifacts refer to each other by index. The processes have the first node indexes, in
// the order in which they started, and the in-process compiles have the rest. So a parent's index
// is always lower than its child's. An index that may name either type, such as the result of
// AuthorOf, must be looked up with node(), CompileAt or ProcessOf, and never in `processes`.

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
#include "compiler_core/trace/job_activity.h"
#include "compiler_core/trace/stage_reader.h"

namespace lockstep::engine {

// An index that names nothing.
inline constexpr int kNoIndex = -1;

// What processes and in-process compiles have in common.
struct Node {
  // The process that started this process, or in which this compile ran. kNoIndex for the root.
  int parent = kNoIndex;
  // Indexes into RunTrace::files, in the order of first use.
  std::vector<int> reads;
  std::vector<int> writes;
  // The paths of its stage files, which are large and so are read on demand.
  std::vector<std::string> stage_files;
};

// One executable running in one process. After an exec, the new executable is a child of the old.
struct Process : Node {
  // The executable's base name, with links resolved.
  std::string_view name() const;
  // The base name by which its caller started it, such as "cc" for "gcc-12".
  std::string_view called() const;
  // Whether it is make or ninja.
  bool IsBuildTool() const;
  bool failed() const { return wait_status.value_or(0) != 0; }

  // The processes that it started. In-process compiles are not among them.
  std::vector<int> children;
  // The child that replaced it by exec.
  int successor = kNoIndex;
  // A fork that never called exec. It has its parent's name, but no arguments or directory.
  bool forked = false;
  bool threaded = false;
  // It has a malloc of its own, so the seeded heap does not reach it.
  bool own_allocator = false;
  // It bypasses libc, and was controlled through ptrace.
  bool followed = false;
  // Its standard output is a device, such as /dev/null.
  bool silenced = false;

  // The path of the executable.
  std::string program;
  std::string directory;
  // As the run saw them, which may be under another path of the tree.
  std::vector<std::string> arguments;
  std::shared_ptr<const std::vector<std::string>> environment;
  // Its standard input and output: a pipe's inode, wire::Event::kRedirected for a file, or zero.
  uint64_t input = 0;
  uint64_t output = 0;
  std::optional<int> wait_status;
};

// One program that a library compiled inside the process `parent`, its host. It reads no files.
struct InProcessCompile : Node {
  CompiledProgram program;
  // The stage that was running when the compile failed. Empty if it did not fail.
  std::string died_in;
  // The number that a launcher such as torchrun gave its host, if the run has several ranks.
  std::optional<int> rank;
};

// An artifact: one content of one file, or one result of an in-process compile. A file that is
// written anew gets a new version.
struct FileVersion {
  enum class Kind : uint8_t {
    kFile,
    // The rest come from in-process compiles.
    kCode,
    kCacheKey,
    kAutotunerChoice,
  };

  struct Writer {
    // The index of a node.
    int process = kNoIndex;
    // The process got the file as its standard output, and may not have written a byte.
    bool inherited = false;
  };

  bool in_memory() const { return kind != Kind::kFile; }
  bool is_key() const { return kind == Kind::kCacheKey; }
  // Whether both are binaries of in-process compiles, and equal but for their debug information.
  bool IsSameWhenStripped(const FileVersion& other) const {
    return stripped != 0 && stripped == other.stripped;
  }

  // Its key in RunTrace::latest and RunRecord::files. Only a file's key starts with a slash: it is
  // the file's last path. Standard output has "-", and the result of an in-process compile has a
  // name that pairs it across runs, such as "ptx of add@0123abcd in test_add".
  std::string path;
  std::optional<ContentDigest> digest;
  std::vector<Writer> writers;
  // The version that this one was edited from.
  int previous = kNoIndex;
  // It was edited from the file that lay at its path before the run, if there was one.
  bool continues_input = false;
  // The process that deleted or overwrote it, or kNoIndex.
  int retired_by = kNoIndex;
  // It was still there at the end of the run.
  bool survives = false;
  Kind kind = Kind::kFile;
  // Unless it is a file: what its probe calls it, such as "ptx" or "build cache key".
  std::string label;
  // For code: the stage that made it, and the digests of PassTrace::Result.
  std::string stage;
  uint64_t stripped = 0;
  uint64_t instructions = 0;
};

// The use of a file or folder that was there before the run.
struct InputUse {
  std::string path;
  int process = kNoIndex;
  // It was read. Otherwise the process only asked for its existence or age, or updated it in place.
  bool opened = false;
};

// One start of an executable that the preloaded library cannot control. Its writes are not traced.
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

// Paths are as the user has them, even if the run saw the tree elsewhere. Process 0 is the root.
struct RunTrace {
  int node_count() const { return static_cast<int>(processes.size() + compiles.size()); }
  const Node& node(int index) const;
  // The node as an in-process compile, or null if it is a process.
  const InProcessCompile* CompileAt(int index) const;
  // The process in which the node ran: the node itself, or an in-process compile's host.
  int HostOf(int index) const { return CompileAt(index) != nullptr ? node(index).parent : index; }
  const Process& ProcessOf(int index) const { return processes[HostOf(index)]; }
  // The name of the executable as it was called, or of the library that did an in-process compile.
  std::string_view ToolOf(int index) const;
  // Whether the node is a process with a bad exit status.
  bool ExitedBadly(int index) const;

  // Whether the node is `ancestor`, or lies below it.
  bool Descends(int index, int ancestor) const;
  // The process and all processes that descend from it, in order.
  std::vector<int> Family(int process) const;
  // What a process had become, through exec, when it ended.
  int Last(int process) const;
  // The one node that is responsible for an artifact's content.
  int AuthorOf(int file) const;
  // The compiled program that an artifact is the result of. Null for a file and for kNoIndex.
  const CompiledProgram* ProgramOf(int file) const;
  // `text` with a * for each part of a name that is chosen anew in each run: "/tmp/*/a.o".
  std::string Masked(std::string_view text) const;
  void SetRootStatus(int wait_status);

  std::vector<Process> processes;
  std::vector<InProcessCompile> compiles;
  std::vector<FileVersion> files;
  // If compiles have ranks: those of all processes, whether or not they compiled anything.
  std::set<int> ranks;
  // The index of the last version at each path.
  std::map<std::string, int> latest;
  // Executables whose work is not traced, such as static ones.
  std::set<std::string> unseen_programs;
  std::vector<UncontrolledCall> uncontrolled_calls;
  // Files that changed during the run and were then read, though no process was seen writing them.
  std::set<std::string> untraced_files;
  // Uses of files outside the system's folders and installed packages, in order, with repeats.
  std::vector<InputUse> inputs;
  // The fixed ports and abstract names that the run bound, or tried to bind.
  std::set<SocketAddress> bound;
  // The addresses that the run listened on, and those that it connected to.
  std::set<SocketAddress> served;
  std::set<SocketAddress> called;
  JobActivity activity;
  // The errno and path of writes that failed.
  std::vector<std::pair<int, std::string>> faults;
  // Where the user has the tree, and where the run saw it.
  std::string tree;
  std::string shown_tree;
  // What Masked takes for temporary: see TemporaryNames.
  std::string temporary_folder;
  std::string temporary_ids;
};

// Reads the events and finds the stage files in a run's folder. The in-process compiles are added
// later, by run/programs.h.
absl::StatusOr<RunTrace> ReadRunTrace(const std::string& folder, const std::string& shown_tree,
                                      const std::string& tree);

// Reads the node's stage files. A compilation that its probe chose not to trace has no steps.
absl::StatusOr<std::vector<PassTrace>> ReadPassTraces(const Node& node);

}  // namespace lockstep::engine
