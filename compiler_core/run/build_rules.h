#pragma once

// Reads the rules of the build tools in a run: which files are targets, and what each depends on.
//
// As GNU make exits, the preloaded library has it print its database of files (wire::kMakeFolder).
// ninja's rules are read from its manifest, without expanding variables. So a rule may be missed,
// but none is made up.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

struct BuildRule {
  std::vector<std::string> prerequisites;
  bool has_recipe = false;
  // make considered the target, which is not phony. Its recipe may not have run.
  bool is_wanted_file = false;
};

struct BuildRules {
  // The names of the prerequisites of `targets`, of their prerequisites, and so on.
  std::set<std::string> Prerequisites(std::vector<std::string> targets) const;

  // The tool's working directory as the run saw it, and the first makefile that it read.
  std::string directory;
  std::string makefile;
  // By the names of the targets, as the rules spell them.
  std::map<std::string, BuildRule> by_target;
};

// Reads one file of wire::kMakeFolder.
BuildRules ParseMakeRules(std::string_view listing);

// The rules of each make in the run whose file's name begins with `prefix`.
std::vector<BuildRules> RulesOfMakes(const RunRecord& run, std::string_view prefix = "");

// The rules of a build tool whose jobs were free. Empty if they are not known.
BuildRules RulesOf(const RunRecord& run, int process);

// Whether the file is build.ninja, or one such as build-Debug.ninja.
bool IsNinjaManifest(std::string_view path);

// The working directory of ninja, which `ninja -C build` changes after its start.
std::string DirectoryOfNinja(const Process& ninja);

}  // namespace lockstep::engine
