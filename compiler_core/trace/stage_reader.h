#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::engine {

// One of the many programs that a process may compile.
struct CompiledProgram {
  // Names repeat, so it takes the variant too to tell programs apart: "NAME@0123abcd".
  std::string Identity() const { return name + VariantTag(); }
  // "@0123abcd".
  std::string VariantTag() const;

  std::string name;
  // The test that compiled it, if any.
  std::string test;
  uint64_t variant = 0;
  // The variant as a user would describe it.
  std::string words;
  // The compiler, such as "triton". Empty if the name of its process will do.
  std::string tool;
};

// The passes of one compilation, as a probe wrote them.
struct PassTrace {
  // What one stage left in one subject. A stage that changed several has several steps in a row.
  struct Step {
    uint32_t name = 0;     // Index into `strings`.
    uint32_t subject = 0;  // Likewise.
    uint32_t stage = 0;    // Counts stages from 0.
    uint32_t depth = 0;
    uint64_t exact = 0;
    uint64_t shape = 0;
  };

  size_t stage_count() const { return steps.empty() ? 0 : steps.back().stage + 1; }
  const std::string& NameOf(const Step& step) const { return strings[step.name]; }
  const std::string& SubjectOf(const Step& step) const { return strings[step.subject]; }

  std::vector<std::string> strings = {""};
  std::vector<Step> steps;
  // Captured IR, by index into `steps`.
  std::map<size_t, std::string> texts;
  std::string emitter;
  // The stage that was in progress when the process ended, if any.
  std::string running;
  std::optional<CompiledProgram> program;
  // Final code and cache keys, by name.
  std::map<std::string, std::string> outputs;
};

// Parses a stage file. Accepts any bytes.
absl::StatusOr<PassTrace> ParsePassTrace(std::string_view file);

}  // namespace lockstep::engine
