#pragma once

// Finds a guilty line of an in-process compile within one run, the scout.
//
// Each whole run of a Python compiler starts the interpreter, imports the compiler and repeats the
// stages before the guilty one. A scout does that once, and bisects with trials that it forks from
// snapshots of itself (probes/sdk/python/_lockstep/scout.py). It reports a site, and the traces of
// two trials that differ in that site alone.
//
// A trial is no whole run: it shows that the line changes the code, but not that this is the
// difference which the check found, nor that no other line is guilty. Both follow if the two trials
// reproduce the two witnesses byte for byte. Otherwise the caller has to make whole runs.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/site/sites.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/trace/stage_reader.h"

namespace lockstep::engine::explain {

struct Sighting {
  // One line, with each dimension that changes the code there.
  std::vector<Site> sites;
  // The compile's traces with the line pinned, and with it flipped.
  std::array<PassTrace, 2> traces;
  bool can_force_sets = false;
};

// The code that an in-process compile gave.
std::vector<Directives::Code> CodeOf(const RunTrace& trace, const InProcessCompile& compile);

// A scout for the in-process compile at `origin`, as a variant of a pinned run.
RunRequest AsScout(RunRequest pinned, const Origin& origin, const Lab& lab);

// Empty if the scout found no line, or could not go on from its snapshots.
std::optional<Sighting> SightingOf(const RunRecord& scout);

// Whether the line accounts for all that differs in the watched outputs between the check's `runs`,
// two of which are those of `origin`. `pinned` is a whole run with every site pinned.
bool AccountsFor(const Sighting& sighting, const Origin& origin, const WatchedJob& watched,
                 const RunRecord& pinned, std::span<const Run> runs, const Dimensions& varied);

}  // namespace lockstep::engine::explain
