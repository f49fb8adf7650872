#pragma once

// The log that lockstep-lookups writes about one compile. Each record is the letter of its kind, a
// text and a NUL. The text is an absolute path unless the kind says otherwise. With "|" for NUL:
//
//   p/usr/bin/as|r/tmp/cc1.s|t/src/a.o|w/src/a.o|f100644 1700000000000000000 /src/a.o|.|
//
// Records come in the order of the events. A program's repeated lookups are logged once. This
// header needs libc alone.

namespace lockstep::engine::lookup_log {

enum class Kind : char {
  // The records that follow are of processes that run this program.
  kProgram = 'p',
  // The program started. The text is its arguments, one on each line.
  kStart = 'c',
  // One variable that the program started with, as NAME=VALUE.
  kEnvironment = 'E',

  // Lookups, whether they found anything or not, with the path as the program gave it.
  kRead = 'r',
  kExamine = 'x',  // stat, which tells the size and the time.
  kProbe = 'a',    // access and the like, or a change that failed.
  kAim = 't',      // A change is about to be made there.

  // Changes that succeeded, with a path that leads through no link.
  kOverwrite = 'w',  // Opened with O_TRUNC.
  kCreate = 'n',     // Made in a way that fails if anything lies there.
  kUpdate = 'u',     // Opened for writing with its old content kept.
  kRemove = 'd',
  kRename = 'm',  // The new name. The record before it removes the old one.
  kChmod = 'h',
  kAlter = 'o',  // Given a time, an owner, an attribute or a second name.
  // What lay at a changed path in the end: "MODE NANOSECONDS PATH". The mode is octal, 0 if absent.
  kFinal = 'f',

  // The program called getenv with this name.
  kVariable = 'v',
  // No text. The program reports its calls of getenv; and it also refers to `environ`.
  kReportsVariables = 'g',
  kUsesEnviron = 'e',
  // No text. The program asked for the name of the machine, its processors or the user's id.
  kMachine = 'i',

  // The text is a clause that says why the run cannot stand for one in the user's own view.
  kUnrepeatable = '!',
  // The text is a clause that names an effect which is no change to a file.
  kSideEffect = 's',
  // The text is the number of bytes of standard input that were consumed.
  kInputUsed = '<',
  // The text is the command's exit code, or 128 + N after signal N.
  kExitCode = '=',
  // No text. Some of what the command did could not be seen.
  kUnseen = '?',
  // No text. Without this last record, the command was not traced.
  kEnd = '.',
};

// liblockstep_getenv.so sends a record by calling access() on this prefix and the record.
inline constexpr char kReportPrefix[] = "/proc/self/lockstep-report/";

}  // namespace lockstep::engine::lookup_log
