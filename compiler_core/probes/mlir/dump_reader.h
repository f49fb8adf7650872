#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine {

// Turns the IR dumps of an MLIR tool into a trace.
//
// The tool prints its IR to standard error before and after every pass, mixed with its own
// messages. A dump starts with a banner, and ends with one or two empty lines:
//
//     // -----// IR Dump After CSE (cse) //----- //
//     func.func @f() {
//       ...
//     }
//
// Each function or other symbol of the module is a subject, whose digest is the hash of its text.
// The first dump of a subject is recorded as the stage "front end". MLIR prints invalid IR in its
// generic form, so the dumps also show which pass made the IR invalid.
class MlirDumpReader {
 public:
  // With `many_modules`, the tool runs its pipeline on one input after another.
  MlirDumpReader(StageWriter& writer, bool many_modules);

  // Read takes the stream in pieces of any size. Both methods return the text that was not part of
  // a dump, which is the tool's own messages.
  std::string Read(std::string_view bytes);
  std::string Finish();
  // Call this after Finish. It records the first pass that left invalid IR which no later pass
  // repaired, if there is one.
  void BlameInvalidIr();

 private:
  struct Subject {
    uint64_t digest = 0;
    // Counts the inputs that have had a symbol of this name.
    int generation = 0;
  };

  struct Breakage {
    // The symbol of the operation that the pass ran on.
    std::string symbol;
    std::string pass;
    std::string input;
  };

  // Returns false for a line that is not part of a dump.
  bool ReadLine(std::string_view line);
  void EndDump();
  void WatchValidity();
  void Record(std::string_view stage, const std::string& name, std::string_view text, bool first);

  StageWriter& writer_;
  const bool many_modules_;
  std::string partial_line_;

  // The dump in progress. `pass_` is empty between dumps.
  std::string pass_;
  bool is_before_ = false;
  bool failed_ = false;
  std::string text_;
  // How many empty lines have followed `text_`. A dump ends with one or two.
  int empty_lines_ = 0;

  std::string first_pass_;
  std::map<std::string, Subject> subjects_;

  // The last dump of each operation that passes run on, by symbol.
  std::map<std::string, std::string> last_dumps_;
  // The passes that left invalid IR which no later one repaired, in order.
  std::vector<Breakage> breakages_;
  // A pass has failed, so the pipeline has ended, though other threads may still print.
  bool stopped_ = false;
};

}  // namespace lockstep::engine
