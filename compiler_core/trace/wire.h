#pragma once

// The files through which the engine and the processes of a run talk to each other.
//
// Each run has a folder of its own. The engine fills the folder before the run, the preloaded
// library and the probes add to it, and the engine reads it afterwards. Events (what processes did
// to files) and stages (what compilers did to their IR) are binary records, since there are many.
// Probes exchange everything else as text messages: see message.h. Guest code includes this header,
// so it needs libc alone.

#include <cstdint>

namespace lockstep::engine::wire {

// The version of these formats. Raise it whenever a probe that was written for the earlier version
// could be misread.
inline constexpr int kVersion = 1;

// Holds the path of the run's folder, in every process of the run.
inline constexpr char kRunVariable[] = "LOCKSTEP_RUN";
// Set in a compiler that the tap started, to "TAP_PID.OWN_PID", such as "1003.1004". The compiler's
// events are attributed to the first id. The second lets a descendant that inherited the variable
// see that it is meant for another process.
inline constexpr char kTappedVariable[] = "LOCKSTEP_TAPPED";
// Holds the id of the test that started the process, if a test did.
inline constexpr char kTestVariable[] = "LOCKSTEP_TEST";
// Set in the tap (probes/tap/tap.h), to the path of the program that the tap was started in place
// of.
inline constexpr char kTapVariable[] = "LOCKSTEP_TAP";
// Tells the mover (run/mover) by how many bytes to move the executable down. No program sees it.
inline constexpr char kMoveVariable[] = "LOCKSTEP_MOVE";

// Holds the target, such as "sm_90", in a check that has targets.
inline constexpr char kTargetVariable[] = "LOCKSTEP_TARGET";

// Names inside the run's folder. The first file holds a Control (run/control.h), and the second a
// sequence of Events.
inline constexpr char kControlFile[] = "control";
inline constexpr char kEventFile[] = "events";
inline constexpr char kMoverFile[] = "mover.so";     // A link to the library of run/mover.
inline constexpr char kStageFolder[] = "stages";     // Stage files, named PID.N.
inline constexpr char kRetiredFolder[] = "retired";  // Contents of deleted files, by digest.
// Holds a journal for each folder in which the run created entries, named by a hash of the folder's
// path. A journal lists the new names in order, each ending in NUL.
inline constexpr char kCreatedFolder[] = "created";
// If the engine creates this folder, each GNU make writes a file PID.N into it as it exits. The
// first line is make's working directory, the second its first makefile, and the rest its files as
// `make --print-data-base` lists them.
inline constexpr char kMakeFolder[] = "make";
// Holds files that stand in for some in /proc and /sys, each named by the HashOfName of that path.
inline constexpr char kMachineFolder[] = "machine";
// The next three files hold messages (message.h). The hook file and the directive file start with
// the message "protocol", whose `version` is kVersion.
//
// Every Python process reads this file as it starts. It has a "hook" message for each module that a
// probe watches, a "helper" or "bystander" message for each such package of a manifest, and
// "pin_sites" if the directives have `sites`. These are kept apart from the directives, which
// differ between runs: reading a text of another length would move objects in the seeded heap.
inline constexpr char kHookFile[] = "hooks";
// Directives (directives.h). For Python there is also an "order" message for each dimension of
// order that is not left to the system.
inline constexpr char kDirectiveFile[] = "directives";
// Reports (reports.h).
inline constexpr char kReportFile[] = "reports";

// Names of kOutput records with which a tap reports invalid IR. Compilers that are libraries send
// the report "invalid" instead.
//
// The first is a prefix, followed by the name of the pass that made the IR invalid. The record
// holds the pass's input, if that was dumped: "broken by LICMPass" holds the IR from before
// LICMPass.
inline constexpr char kBrokenBy[] = "broken by ";
// Two records that may accompany it. The first holds the verifier's message. The second holds the
// name of the function that was verified last, so that a further run can dump only that one.
inline constexpr char kComplaint[] = "complaint";
inline constexpr char kBrokenNear[] = "broken near";
// Written instead of all those if the compile died in the code generator. It holds the name of the
// function that was being compiled.
inline constexpr char kDiedInCodegen[] = "died in codegen";

// Python's importer asks for this path just before it lists a folder.
inline constexpr char kImportMarker[] = "/proc/self/lockstep-import";

// The event file is a sequence of these headers, each followed by NUL-terminated strings. Each type
// below says what its `values` and its strings are.
struct Event {
  enum Type : uint32_t {
    // A program started. Values: the parent's id, the number of arguments, and what stdin and
    // stdout are. A stream is described by the inode of its pipe or socket, by kRedirected for a
    // file, or else by zero. Strings: the executable, the working directory, the arguments, and the
    // environment.
    kStart,
    kFork,   // The process was forked. Values: the parent's id.
    kAlias,  // The tap started this process. Values: the process that its events are attributed to.
    // A process ended, as logged by itself or by its parent. Values: its id, its wait status.
    kExit,
    kExecute,  // The process is about to execute a program. Strings: the program.
    kRead,     // A file that this run had written was opened for reading. Strings: the file.
    // A file was opened for writing. Values: whether its earlier content is kept, and whether it is
    // an inherited stdout. Strings: the file.
    kWrite,
    kRename,  // A file was renamed. Strings: the old path, the new path.
    // A file that this run wrote is about to be deleted or overwritten. Values: the fields of its
    // ContentDigest. Strings: the file.
    kRetire,
    kThread,        // The process started its first thread.
    kOwnAllocator,  // The program has its own malloc, or the seeded heap could not be mapped.
    // A call failed, perhaps because of the private view or a full disk. Values: errno. Strings:
    // the file.
    kFault,
    // A file from before the run was used. Values: 1 if it was opened, 0 if it was only examined,
    // as by stat. Strings: the file.
    kInput,
    kSilenced,  // Follows kStart: stdout is a device, such as /dev/null.
    // A program that the preloaded library cannot control is about to start. Values: its stdout,
    // described as for kStart or by kCaptured. Strings: the program, and the file that its stdout
    // is redirected to, or "".
    kUncontrolled,
    // Follows kUncontrolled: one of that program's arguments names a file that this run wrote. The
    // values and strings are as for kRetire.
    kHandedOver,
    // Socket calls. Values: the port, or zero for a Unix socket. Strings: an IP address, a path, or
    // "@NAME" for an abstract name. kBind is only logged for a fixed port or an abstract name, even
    // if that was already in use. kConnect is also logged when an older named pipe is opened for
    // writing.
    kBind,
    kListen,
    kConnect,
    // The rest describe parallel jobs: see job_activity.h.
    kRunsJobs,  // Follows kStart: the program's children start without waiting for a turn.
    kSpawned,   // Values: a new process's id, and the time on the monotonic clock.
    // Values: a child's id, the time, and whether the parent blocked to wait for it.
    kReaped,
    // The process is a job, and has a file or pipe open. Values: 1 if that is its standard input,
    // 0 if it is open for writing. Strings: the file, as in JobActivity::Touch.
    kHolds,
    // Values: a process's id. Strings: the last one or two components of paths that it asked for.
    kLookups,
    // A folder was listed. Values: whether in the order of creation. Strings: the folder, and a
    // pattern for the names that count.
    kList,
    kCreate,  // A folder, link or named pipe was made. Strings: its path.
    kChange,  // A file is deleted, or gets other permissions. Strings: the file.
    // The program bypasses libc, and its events come from a follower (run/preload/follower.h).
    kFollowed,
  };
  static constexpr uint64_t kRedirected = 1;
  // The parent redirected the stream through posix_spawn, so where it leads is not known.
  static constexpr uint64_t kCaptured = 2;

  uint32_t size;  // In bytes, including the strings.
  Type type;
  uint64_t process;
  uint64_t values[4];
};

// A stage file begins with this header. The writer maps the file, so the header is up to date even
// after a crash.
struct StageHeader {
  uint64_t size;     // Bytes in use, including the header.
  uint32_t running;  // The string index of the stage in progress, or zero.
  uint32_t lost;     // Non-zero if a record could not be written.
};

// Records follow the header. Each is followed by `length` bytes of content, padded to a multiple of
// 8. `name` and `subject` are string indexes, and `exact` and `shape` are the digests that
// stage_writer.h describes.
struct StageRecord {
  enum Type : uint16_t {
    kString,   // Defines the next string index, counting from 1. Index 0 is "".
    kStage,    // A stage ended and left `subject` with these digests.
    kPart,     // The last stage changed this subject too.
    kText,     // The IR of the last record's subject.
    kEmitter,  // `name` is the stage that turns the final IR into the output.
    // Says which program this file traces, in a process that compiles many. `name` is the program's
    // name, `subject` the test that compiled it, if any, and `exact` tells variants of one name
    // apart. The content describes the variant for the user.
    kUnit,
    // Final code or a cache key: `name` says which, and the bytes are its content. Code comes just
    // before the record of its stage. For a binary, `exact` may be a digest of all but its debug
    // information, and `shape` one of its instructions. Otherwise both are zero.
    kOutput,
    kTool,  // Follows kUnit. `name` is the compiler, where that is a library of the process.
  };

  Type type;
  uint16_t depth;
  uint32_t length;  // The size of the content, without its padding.
  uint32_t name;
  uint32_t subject;
  uint64_t exact;
  uint64_t shape;
};

}  // namespace lockstep::engine::wire
