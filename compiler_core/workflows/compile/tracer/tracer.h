#pragma once

// Follows a command and all its children with ptrace, and builds the log of lookup_log.h.
//
// A seccomp filter stops a process only at the calls of calls.h. A lookup is logged when the call
// begins. A change is logged when the call returns, since only then is it known whether the change
// was made, and to which file. The tracer shares the command's view of the file system, so it can
// resolve paths as the command does.

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/workflows/compile/tracer/calls.h"

namespace lockstep::engine::lookup_log {

// Call this in the command's process, once it is being traced.
bool InstallFilter();

class Tracer {
 public:
  // `stand_ins` are the descriptors that the command gets in place of the user's.
  explicit Tracer(std::vector<int> stand_ins) : stand_ins_(std::move(stand_ins)) {}

  // Returns the command's wait status. It returns early, and leaves the command stopped, as soon as
  // the run is unrepeatable.
  int Follow(pid_t command);

  void Note(Kind kind, const std::string& text);

  // Adds the final state of each changed path, and returns the whole log.
  std::string Finish() &&;

 private:
  // A change that a call in progress will make if it succeeds.
  struct Change {
    Kind kind;
    std::string path;
    bool returns_descriptor = false;
  };

  void EnterProgram(pid_t process);
  void BeginCall(pid_t process);
  void BeginPath(pid_t process, const Call& call, const uint64_t* arguments);
  void EndCall(pid_t process);
  void NoteLookup(Kind kind, const std::string& path);
  void NoteStart(pid_t process);
  void NoteDescriptor(const std::string& link, bool opens);
  void NoteOpening(const std::string& path, uint64_t flags);
  void NoteChange(pid_t process, const Change& change, int64_t result);
  std::string ReadText(pid_t process, uint64_t address);

  const std::vector<int> stand_ins_;
  std::map<pid_t, std::vector<Change>> pending_;
  std::set<std::string> changed_;
  std::set<std::string> noted_;
  // The program of the stopped process, and the last one that the log names.
  std::string program_;
  std::string logged_program_;
  std::string log_;
  // Where tracing works, there is at least the call that starts the command.
  bool saw_calls_ = false;
  bool made_link_or_folder_ = false;
  bool unrepeatable_ = false;
};

}  // namespace lockstep::engine::lookup_log
