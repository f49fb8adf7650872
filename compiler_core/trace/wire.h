#pragma once

// The files through which the engine and the processes of a run talk to each other.
//
// Each run has a folder of its own. The engine fills the folder before the run, the preloaded
// library and the probes add to it, and the engine reads it afterwards. Events and stages are
// binary records, since there are many. All else is a message of text. This header needs libc
// alone.

#include <cstdint>

namespace lockstep::engine::wire {

// Rises whenever a probe that was written for the earlier format could be misread.
inline constexpr int kVersion = 1;

// Holds the path of the run's folder, in every process of the run.
inline constexpr char kRunVariable[] = "LOCKSTEP_RUN";
// Set in a compiler that the tap started: the process id that the compiler's events belong to, a
// dot, and its own.
inline constexpr char kTappedVariable[] = "LOCKSTEP_TAPPED";
// Holds the id of the test that a process was started by.
inline constexpr char kTestVariable[] = "LOCKSTEP_TEST";
// Set in the tap: the path of the program that it stands in for.
inline constexpr char kTapVariable[] = "LOCKSTEP_TAP";

// Holds the target, such as "sm_90", in a check that has targets.
inline constexpr char kTargetVariable[] = "LOCKSTEP_TARGET";

// Names inside the run's folder.
inline constexpr char kControlFile[] = "control";
inline constexpr char kEventFile[] = "events";
inline constexpr char kStageFolder[] = "stages";     // Stage files, named PID.N.
inline constexpr char kRetiredFolder[] = "retired";  // Contents of deleted files, by digest.
// For each folder, by a hash of its path: the names that the run created there, each ending in NUL.
inline constexpr char kCreatedFolder[] = "created";
// If present: each GNU make leaves a file here. Its first line is make's working directory, the
// second its first makefile, and the rest the files as `make --print-data-base` lists them.
inline constexpr char kMakeFolder[] = "make";
// The next three hold messages (message.h). The first two start with the message "protocol", whose
// `version` is kVersion.
// What every Python process reads as it starts: a "hook" for each module that a probe watches, each
// "helper" and "bystander" package, and "pin_sites" if the directives have `sites`. These lie apart
// from the directives, because reading a file that differs between runs would move the seeded heap.
inline constexpr char kHookFile[] = "hooks";
// Directives (directives.h), and for Python an "order" for each dimension that is not left alone.
inline constexpr char kDirectiveFile[] = "directives";
// Reports (reports.h).
inline constexpr char kReportFile[] = "reports";

// Before a pass's name, it makes that of a kOutput record which holds the IR that the pass took
// and left invalid. For compilers that are processes of their own.
inline constexpr char kBrokenBy[] = "broken by ";
// Beside it there may be records of what the verifier said, and of a function to capture it by.
inline constexpr char kComplaint[] = "complaint";
inline constexpr char kBrokenNear[] = "broken near";
// In its place: the function at which a verified compile died in the code generator.
inline constexpr char kDiedInCodegen[] = "died in codegen";

// The event file is a sequence of these, each followed by NUL-terminated strings.
struct Event {
  enum Type : uint32_t {
    // A program began. Values: parent, argument count, and what stdin and stdout are: a pipe's
    // inode, kRedirected or zero. Strings: executable, working directory, arguments, environment.
    kStart,
    kFork,     // Values: parent.
    kAlias,    // Values: the process that this one's events belong to.
    kExit,     // Values: process, wait status. From the process or from its parent.
    kExecute,  // Strings: a program that was asked for.
    kRead,     // Strings: a file that this run had written.
    kWrite,    // Values: whether earlier content stays, whether it is stdout. Strings: the file.
    kRename,   // Strings: from, to.
    kRetire,   // Content is about to go. Values: a ContentDigest. Strings: the file.
    kThread,   // The process started its first thread.
    kOwnAllocator,  // The program brings a malloc of its own.
    kFault,         // A write failed in a way that may be ours. Values: errno. Strings: the file.
    // A file from before the run was used. Values: whether it was opened, and not only examined.
    // Strings: the file.
    kInput,
    kSilenced,  // Follows kStart: stdout is a device, such as /dev/null.
    // A program that the library cannot control is about to start. Values: what its stdout is, as
    // for kStart or kCaptured. Strings: the program, and the file that its stdout is, if any.
    kUncontrolled,
    // Follows kUncontrolled: an argument names a file that this run wrote. Values and strings as
    // for kRetire.
    kHandedOver,
    // Values: a port, or zero for a Unix socket. Strings: an IP address, a path or "@NAME".
    kBind,  // Only for a port or an abstract name that the process chose, even if it was taken.
    kListen,
    kConnect,
  };
  static constexpr uint64_t kRedirected = 1;
  // The parent chose the stream while it spawned the process, so the library did not see it.
  static constexpr uint64_t kCaptured = 2;

  uint32_t size;  // With the strings.
  Type type;
  uint64_t process;
  uint64_t values[4];
};

// A stage file begins with this. It is mapped, so it is whole even after a crash.
struct StageHeader {
  uint64_t size;     // Bytes in use, with the header.
  uint32_t running;  // String index of the stage in progress. Zero: none.
  uint32_t lost;     // Non-zero if a record could not be written.
};

// Then come these. Each is followed by its bytes, if it has any, padded to a multiple of 8.
struct StageRecord {
  enum Type : uint16_t {
    kString,   // Defines the next string index, counting from 1. Index 0 is "".
    kStage,    // A stage ended and left `subject` with these digests.
    kPart,     // The last stage changed this subject too.
    kText,     // The IR of the last record's subject.
    kEmitter,  // `name` is the stage that turns the final IR into the output.
    // One process may compile many programs, each with a file of its own. `name` is the program's,
    // `subject` the test that compiled it, if any, and `exact` tells variants of one name apart.
    // The bytes describe the variant.
    kUnit,
    kOutput,  // Final code or a cache key: `name` says which, and the bytes are its content.
    kTool,    // Follows kUnit. `name` is the compiler, where that is a library of the process.
  };

  Type type;
  uint16_t depth;
  uint32_t length;  // Of the bytes that follow.
  uint32_t name;
  uint32_t subject;
  uint64_t exact;
  uint64_t shape;
};

}  // namespace lockstep::engine::wire
