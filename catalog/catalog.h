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

// Folders, separated by colons. Each is a probe, or holds probes.
inline constexpr char kProbePathVariable[] = "LOCKSTEP_PROBE_PATH";

// By priority, and then in the order of the path. The manifests live as long as the process.
std::span<const Manifest* const> Probes();

// Loads the probes of a check's search path, in which relative folders start at `directory`.
// Returns a clause for each probe that the check has to do without, be it the installation's.
std::vector<std::string> LoadProbes(std::string_view search_path, const std::string& directory);

// From now on, LoadProbes loads nothing new.
void SealProbes();

// One list of all the probes, joined.
std::vector<std::string> Collect(std::vector<std::string> Manifest::* list);

// Whether some probe has a pattern for `text` in that list.
bool AnyProbeLists(Patterns Manifest::* list, std::string_view text);

// Whether that holds for the name of the file, or of a folder in `path`.
bool AnyProbeListsPart(Patterns Manifest::* list, std::string_view path);

}  // namespace lockstep
