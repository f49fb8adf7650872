#pragma once

// What lockstep-lookups writes: records of a kind, an absolute path and a NUL, in the order in
// which each first came. Needs libc alone.

namespace lockstep::lookup_log {

enum class Kind : char {
  kRead = 'r',
  kExamine = 'x',
  kWrite = 'w',
  kMakeFolder = 'm',
  // These two have no path. Without the last, the command was not traced.
  kUnseen = '?',
  kEnd = '.',
};

}  // namespace lockstep::lookup_log
