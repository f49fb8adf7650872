#pragma once

// What the processes of a run write into the run's folder. Needs libc alone.
// The files live only as long as the check, so the format has no version.

#include <cstdint>

namespace lockstep::wire {

// Holds the path of the run's folder, in every process of the run.
inline constexpr char kRunVariable[] = "LOCKSTEP_RUN";
// Set in a compiler that the tap started: the process id that the compiler's events belong to, a
// dot, and its own.
inline constexpr char kTappedVariable[] = "LOCKSTEP_TAPPED";
// Holds the id of the pytest test that a process was started by.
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
inline constexpr char kCaptureFile[] = "capture";      // If present: the subject whose IR to keep.
inline constexpr char kFullTraceFile[] = "full";       // If present: trace whatever it costs.
inline constexpr char kAmendmentFile[] = "amendment";  // If present: a remedy to try.
inline constexpr char kValidateFile[] = "validate";    // If present: check the IR after each stage.
// The same, in LLVM's tools: in the optimiser, or for the function it names in the code generator.
inline constexpr char kVerifyFile[] = "verify";
inline constexpr char kVerifyMachineFile[] = "verify-machine";  // If present: machine code too.
// If present: a debugger follows the command, so no compiler is to run as a child of its tap.
inline constexpr char kDebuggedFile[] = "debugged";
// If present: a stage, a unit, and perhaps which call of that stage to save with a script.
inline constexpr char kReproduceFile[] = "reproduce";
// If present: also trace compilers for which even a full trace is too slow, as a rule.
inline constexpr char kDeepTraceFile[] = "deep";
// If present: file-time ages every input, and not only those in the tree.
inline constexpr char kAllInputsFile[] = "all-inputs";
inline constexpr char kTargetFile[] = "target";  // If present: the target for compilers with none.
// If present: Python's sites are pinned, but for those that it lists, one to a line.
inline constexpr char kSitesFile[] = "sites";
inline constexpr char kSiteFolder[] = "sites-seen";  // The sites that each process came by.
// A dimension, an order and a value on each line. See docs/sites.md.
inline constexpr char kOrdersFile[] = "orders";
inline constexpr char kOnlyTestsFile[] = "only-tests";  // If present: the tests to run, in order.
inline constexpr char kShardFile[] = "shard";           // If present: "I N".
// If present: the millisecond of the monotonic clock after which no test starts.
inline constexpr char kDeadlineFile[] = "deadline";

// Tables that probes write, with tabs between the fields.
inline constexpr char kNotesFile[] = "notes";  // What could not be traced.
inline constexpr char kTestsFile[] = "tests";  // A test, and how it ended.
// A fault in a probe: kEssential or nothing, and a clause that says what could not be done.
inline constexpr char kFailuresFile[] = "failures";
// The probe may have missed a compiler's final code, or failed to make its cache cold.
inline constexpr char kEssential[] = "essential";
inline constexpr char kLogsFile[] = "logs";    // A file that is a test runner's report.
inline constexpr char kToolsFile[] = "tools";  // A part of the toolchain, and its version or path.
inline constexpr char kInvalidFile[] = "invalid";  // A unit, the stage that broke its IR, and how.
// A call that kReproduceFile names: its number, Python's path, and the IR's digest before and
// after. One of invalid IR ends in "!", and so does the second after an exception.
inline constexpr char kCallsFile[] = "calls";
// A pass that was handed its blocks in other orders: the unit, its variant, its test, the tool, the
// pass, the function and the pass's source line. If the answer changed, there follow the names of
// three files in the run's folder: the IR that went in, the usual answer and the other.
inline constexpr char kReorderedFile[] = "reordered";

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

}  // namespace lockstep::wire
