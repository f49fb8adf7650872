#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "compiler_core/probes/llvm/guest/dump_text.h"
#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine::llvm_probe {

// Turns parsed dumps into the records of a trace. It remembers each subject's digests, and so can
// tell which other subjects a pass changed or deleted, apart from the one that it ran on.
class DumpRecorder {
 public:
  explicit DumpRecorder(StageWriter& writer) : writer_(writer) {}

  // Records a dump from before a pass. IR that has not been seen yet is attributed to the front
  // end.
  void Before(const Dump& dump);
  // Records a dump from after a pass that ran on `subject`.
  void After(std::string_view pass, const std::string& subject, int depth, const Dump& dump);

  bool Knows(std::string_view subject) const { return subjects_.contains(subject); }

 private:
  struct Subject {
    SubjectDigests digests;
    // Whether the digests are of machine code, which a later dump of the IR must not replace.
    bool lowered = false;
  };

  void Record(std::string_view pass, int depth, const std::string& name, SubjectDigests digests,
              std::string_view text);
  void RecordFunction(std::string_view pass, int depth, const Dump::Function& function,
                      bool machine_code);
  void RecordRemovals(const Dump& dump);

  StageWriter& writer_;
  std::map<std::string, Subject, std::less<>> subjects_;
};

}  // namespace lockstep::engine::llvm_probe
