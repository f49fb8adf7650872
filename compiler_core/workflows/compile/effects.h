#pragma once

// Turns what a compile changed in its private view into artifacts that the client can write.
//
// The log says which paths were changed and what lay at each in the end; the run's own layer has
// the content. Writing a whole file, making a link or a folder, and deleting can be repeated later
// and elsewhere. Other changes cannot: an append must not undo another process's, and a time, an
// owner or a second name does not travel. A result with any of those is `not_replayable`.

#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/run/runner.h"
#include "compiler_core/workflows/compile/lookups.h"

namespace lockstep::engine {

struct CompileEffects {
  // In the order in which to repeat them, and without the content of regular files.
  std::vector<v1::File> artifacts;
  // The files and links to which the compile gave content, as opposed to permissions or a time.
  std::set<std::string> products;
  // As in CompileResult.
  std::string not_replayable;
  std::string unrepeatable;
};

CompileEffects FindEffects(std::span<const LookupRecord> records, const RunRecord& run,
                           const RunSurroundings& surroundings);

}  // namespace lockstep::engine
