#pragma once

// Ranks outputs, so that a check spends its experiments on what the build is for, and reports that
// first. The rank only decides the order: every output is compared, whatever its rank.

#include <cstdint>
#include <string_view>

#include "compiler_core/compare/outputs.h"

namespace lockstep {

// Lower values come first.
enum class Importance : uint8_t {
  // An executable, a library, an object, a package or generated code.
  kArtifact,
  kOther,
  // A stamp, a dependency file, a log or the like.
  kByproduct,
};

// Judges by the name alone.
Importance ImportanceOf(std::string_view name);

// Also looks at who wrote the output in `trace`, at its permissions and at its first bytes.
Importance ImportanceOf(std::string_view name, const Output& output, const RunTrace& trace);

}  // namespace lockstep
