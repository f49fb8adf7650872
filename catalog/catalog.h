#pragma once

// The probes that this process has loaded.
//
// Those in the process's own LOCKSTEP_PROBE_PATH and in the installation are loaded on first use. A
// check may name further ones in its environment, and those then stay for the life of the process.
// A server seals its catalog, so that nothing which a client names is read outside the sandbox.
// All functions here may be called from any thread.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/manifest.h"

namespace lockstep {

// Names folders, separated by colons. Each is a probe itself, or has probes as its subfolders.
inline constexpr char kProbePathVariable[] = "LOCKSTEP_PROBE_PATH";

// All loaded probes, by priority and then in the order of the path. The manifests live as long as
// the process.
std::span<const Manifest* const> Probes();

// Loads the probes of a check's search path, in which relative folders start at `directory`.
// Returns an error message for each probe that could not be loaded, built-in ones included.
std::vector<std::string> LoadProbes(std::string_view search_path, const std::string& directory);

// After this call, LoadProbes reads no further folders and reports them as errors instead.
void SealProbes();

// Concatenates one list of all the probes, as in Collect(&Manifest::variables).
std::vector<std::string> Collect(std::vector<std::string> Manifest::* list);

// Whether some probe has a pattern for `text` in that list.
bool AnyProbeLists(Patterns Manifest::* list, std::string_view text);

// Whether some probe has a pattern in that list for any component of `path`.
bool AnyProbeListsPart(Patterns Manifest::* list, std::string_view path);

// Whether the file can be a `CheckRequest.source`, which a built-in pipeline compiles.
inline bool IsSource(std::string_view name) { return AnyProbeLists(&Manifest::sources, name); }

}  // namespace lockstep
