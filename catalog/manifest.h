#pragma once

// The content of one probe.toml. The comment on each member starts with its key.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <array>

#include "absl/status/statusor.h"
#include "re2/re2.h"

namespace lockstep {

// The value that a manifest's key `api` must have. It rises whenever a manifest or a hook that was
// written for the earlier version could be misread.
inline constexpr int kProbeApi = 1;

// The modes of fast math that [[exact_math]] can turn off.
inline constexpr auto kMathModes = std::to_array<std::string_view>(
    {"contraction", "flush-to-zero", "division", "square-root", "transcendentals"});

// Each may hold the wildcards of a shell.
using Patterns = std::vector<std::string>;

// Says what to do if a process meets some conditions. An empty list sets no condition.
struct Rule {
  // Which process of a step the conditions are about.
  enum class Scope : uint8_t {
    kStep,      // The process that did the step.
    kUnit,      // The compiler around that process, or the process itself if there is none.
    kTool,      // The outermost process that the compiler started for the step, other than a shell.
    kAncestor,  // The outermost process around the step that meets the conditions.
    kRun,       // Any process of the run.
  };

  // of
  Scope scope = Scope::kUnit;
  // programs, not_programs. Without `programs`, a probe that has compilers means those.
  Patterns programs;
  Patterns not_programs;
  // arguments, not_arguments: some argument, or none, matches one of these.
  Patterns arguments;
  Patterns not_arguments;
  // stages, not_stages: the name of the step's stage.
  Patterns stages;
  Patterns not_stages;
  // has_source, failed
  std::optional<bool> has_source;
  std::optional<bool> failed;
  // causes, or for exact math `modes`: what the rule is asked about.
  Patterns topics;

  // add, set: the arguments to add to the process, and the NAME=VALUE entries to set.
  std::vector<std::string> added;
  std::vector<std::string> variables;
  // text: the stage's name, the advice, or the words for a change in place of the usual ones.
  std::string text;
};

struct Manifest {
  // A Python module of the probe, which is loaded just before a module of the compiler.
  struct Hook {
    std::string import;
    std::string module;
    // What is imported runs tests and compiles nothing.
    bool test_runner = false;
  };

  // The absolute path of the probe's folder.
  std::string folder;
  // name. By default that of the folder. A probe replaces a later one of its name on the path.
  std::string name;
  // priority. The remedies of a probe with a higher one are tried first.
  int64_t priority = 0;

  // compiler.programs: each of these, with all that it starts, is one unit.
  Patterns programs;
  // compiler.libraries: the names under which compilers inside a process report their units.
  Patterns libraries;
  // compiler.traced: any program that reports stages, and that no probe names, is this probe's.
  bool claims_traced = false;
  // compiler.tools: programs that do only what their arguments and their inputs say, so that the
  // launcher may cache their results.
  Patterns tools;
  // compiler.starts: PATTERN=PROGRAM, for a driver that finds another compiler on PATH.
  std::vector<std::string> host_compilers;
  // compiler.listed: the programs that a worker lists as its toolchains.
  Patterns listed_programs;

  // [[hook]]
  std::vector<Hook> hooks;
  // sites.programs: the interpreters whose source lines can be pinned and flipped.
  Patterns site_programs;
  // sites.helpers: Python packages whose sites count as their caller's.
  std::vector<std::string> helper_packages;
  // sites.bystanders: Python packages whose sites stay pinned and are never blamed.
  std::vector<std::string> bystander_packages;

  // tap.programs, tap.libraries: what goes through the tap, as prefixes of names or "*ENDING".
  std::vector<std::string> tapped_programs;
  std::vector<std::string> tapped_libraries;
  // tap.deep_programs, tap.target_programs: further ones, in a deep trace or with a target.
  std::vector<std::string> deeply_tapped_programs;
  std::vector<std::string> target_tapped_programs;

  // variables.set: NAME=VALUE for every run.
  std::vector<std::string> variables;
  // variables.for_heap: NAME=VALUE for runs that vary the heap, unless the user has set NAME.
  std::vector<std::string> heap_variables;
  // variables.for_target: NAME=PATTERN. A target that matches becomes the default for NAME.
  std::vector<std::string> target_variables;
  // variables.send: those that go to a server with a check.
  Patterns sent_variables;
  // variables.record: those that are stored with a check. They must hold no secrets.
  std::vector<std::string> recorded_variables;
  // variables.flags: those that hold flags for the compiler.
  Patterns flag_variables;

  // files.caches: folders that the probe's hooks make cold, and whose files are no outputs.
  Patterns probed_caches;
  // files.other_caches: cache folders that are found and hidden by trial, like unknown ones.
  Patterns other_caches;
  // files.bookkeeping: logs and state, as names of files or folders.
  Patterns bookkeeping;
  // files.state: folders that a tool reads again in its next run, but that spare it no compile.
  Patterns tool_state;
  // files.scaffolding: temporary files that the compiler builds for itself, and are no products.
  Patterns scaffolding;
  // files.code: names of files that hold the compiler's IR or generated code.
  Patterns code_files;
  // files.needs_gpu: outputs that only a machine with a GPU writes.
  Patterns gpu_outputs;
  // files.temporary_ids: a prefix and a ? for each character after it that is new in each run.
  std::vector<std::string> temporary_ids;
  // files.random_names: regular expressions for paths. The group in each is new in each run.
  std::vector<std::shared_ptr<const RE2>> random_names;

  // [[stage]]: the first that applies names a step of the probe's units.
  std::vector<Rule> stages;
  // [[remedy]], the likeliest first, and [[advice]] for when none of them helps.
  std::vector<Rule> remedies;
  std::vector<Rule> advice;
  // [[exact_math]]: changes that turn off one fast-math mode, the likeliest first.
  std::vector<Rule> exact_math;
};

// Reads FOLDER/probe.toml. An error starts with the file's path and, where there is one, the line.
absl::StatusOr<Manifest> ReadManifest(const std::string& folder);

bool MatchesAny(std::span<const std::string> patterns, std::string_view text);

// Whether `name` is `tool`, perhaps with a target before it and a version after it, as in
// x86_64-linux-gnu-gcc-12.
bool IsTool(std::string_view name, std::string_view tool);

// Whether a program's base name matches one of the patterns, or is such a variant of one.
bool IsAnyTool(std::span<const std::string> patterns, std::string_view name);

}  // namespace lockstep
