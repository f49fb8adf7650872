#pragma once

// Reads the folder of a run that is still going on, so that the user can see how far it has come.
// Each look reads only what was appended to the run's files since the last.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace lockstep::engine {

struct RunNews {
  // The compiles and tests that the run has finished. An in-process compile counts once it begins.
  int units = 0;
  int tests = 0;
  // The whole lines that the command has printed since the last look, if they were asked for.
  std::string output;
  // The secret-looking variables, as NAME=VALUE, of the processes that started since then.
  std::vector<std::string> secrets;
};

class LiveRun {
 public:
  LiveRun(std::string folder, bool reads_output)
      : folder_(std::move(folder)), reads_output_(reads_output) {}

  // With `has_ended`, a last line without a newline is read too.
  RunNews Look(bool has_ended);

 private:
  // The part of a file in the run's folder that has not been consumed, up to a limit.
  std::string Unread(const std::string& name) const;
  std::string TakeLines(const std::string& name, bool has_ended);
  void ReadEvents(RunNews& news);

  const std::string folder_;
  const bool reads_output_;
  // By a file's name, the number of bytes that have been consumed.
  std::map<std::string, int64_t> consumed_;
  // The ids of all processes of compilers, and of the outermost ones that are still running.
  std::set<uint64_t> in_compiler_;
  std::set<uint64_t> compiling_;
  int compiled_ = 0;
  std::set<std::string> tests_;
};

}  // namespace lockstep::engine
