#pragma once

// Reads the stage files that probes write (see wire::StageRecord).
//
// A stage file describes one compilation as a list of stages, such as passes. After each stage it
// has a digest of each subject that the stage worked on. A subject is a part of the IR that is
// digested by itself: a function, or "" for the rest of the module or for a whole program.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::engine {

// A kernel or other program that a library compiles inside a process. A process may compile many.
struct CompiledProgram {
  // Names repeat, so it takes the variant too to tell programs apart: "NAME@0123abcd".
  std::string Identity() const { return name + VariantTag(); }
  // "@0123abcd".
  std::string VariantTag() const;

  std::string name;
  // The test that compiled it, if any.
  std::string test;
  // Tells programs of one name apart, such as a kernel's specialisations.
  uint64_t variant = 0;
  // The variant as a user would describe it, such as "BLOCK=128".
  std::string words;
  // The compiler, such as "triton". If it is empty, the name of the process is used.
  std::string tool;
};

// The passes of one compilation, as a probe wrote them.
struct PassTrace {
  // What one stage left in one subject. A stage that changed several has several steps in a row.
  struct Step {
    uint32_t name = 0;     // Index into `strings`.
    uint32_t subject = 0;  // Likewise.
    uint32_t stage = 0;    // Counts stages from 0.
    // How deeply the stage is nested in other stages.
    uint32_t depth = 0;
    // `exact` covers all that can reach the output, and is zero once the subject is gone. `shape`
    // leaves out what usually does not, such as use-list order and the names of local values.
    uint64_t exact = 0;
    uint64_t shape = 0;
  };

  // What a probe says about one of `outputs`.
  struct Result {
    std::string label;
    // Counts stages as Step::stage does.
    uint32_t stage = 0;
    // For a binary: digests of all but its debug information, and of its instructions. Else zero.
    uint64_t stripped = 0;
    uint64_t instructions = 0;
  };

  // The name of the stage that gave the result, or "".
  std::string StageOf(const Result& result) const;
  size_t stage_count() const { return steps.empty() ? 0 : steps.back().stage + 1; }
  const std::string& NameOf(const Step& step) const { return strings[step.name]; }
  const std::string& SubjectOf(const Step& step) const { return strings[step.subject]; }

  std::vector<std::string> strings = {""};
  std::vector<Step> steps;
  // Captured IR, by index into `steps`.
  std::map<size_t, std::string> texts;
  // The stage that turns the final IR into the output.
  std::string emitter;
  // The stage that was in progress when the process ended, if any.
  std::string running;
  // Set if the file is that of an in-process compile.
  std::optional<CompiledProgram> program;
  // The contents of final code and cache keys, by their labels.
  std::map<std::string, std::string> outputs;
  // One for each of `outputs`, in the order in which they were made.
  std::vector<Result> results;
};

// Parses a stage file. Accepts any bytes.
absl::StatusOr<PassTrace> ParsePassTrace(std::string_view file);

}  // namespace lockstep::engine
