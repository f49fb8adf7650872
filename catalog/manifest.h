#pragma once

// The content of one probe.toml, which describes one family of compilers as data.
//
// The comment on each member starts with its key. "compiler.programs" is the key `programs` in the
// table `[compiler]`, and "[[remedy]]" is an array of tables. Only `api` is required:
//
//   api = 1
//
//   [compiler]
//   programs = ["mycc"]
//
//   [[remedy]]
//   causes = ["random"]
//   add = ["--seed=1"]
//
// An unknown key or a value of the wrong type is an error, so a misspelt key is never ignored.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "re2/re2.h"

namespace lockstep {

// The value that a manifest's key `api` must have. It rises whenever a manifest or a hook that was
// written for the earlier version could be misread.
inline constexpr int kProbeApi = 1;

// The modes of fast math that [[exact_math]] can turn off.
inline constexpr auto kMathModes = std::to_array<std::string_view>(
    {"contraction", "flush-to-zero", "division", "square-root", "transcendentals"});

// What [[inspection]] can make a compiler add to its GPU code.
inline constexpr auto kInspections = std::to_array<std::string_view>({"lines", "types"});

// Names that may hold the wildcards of a shell, such as "*.cu".
using Patterns = std::vector<std::string>;

// One table such as [[stage]], [[remedy]] or [[advice]]: conditions on a process, and what
// applies if the process meets all of them. An empty list sets no condition.
struct Rule {
  // Which process of a step the conditions are about.
  enum class Scope : uint8_t {
    kStep,      // The process that did the step.
    kUnit,      // The compiler around that process, or the process itself if there is none.
    kTool,      // The outermost process that the compiler started for the step, other than a shell.
    kAncestor,  // The outermost process around the step that meets the conditions.
    kRun,       // Any process of the run.
  };

  // of: "step", "unit", "tool", "ancestor" or "run".
  Scope scope = Scope::kUnit;
  // programs, not_programs. Without `programs`, the rule is about the probe's own compilers, or
  // about any program if the probe names no compiler.
  Patterns programs;
  Patterns not_programs;
  // arguments, not_arguments: some argument, or none, matches one of these.
  Patterns arguments;
  Patterns not_arguments;
  // stages, not_stages: the name of the step's stage.
  Patterns stages;
  Patterns not_stages;
  // contains: text that the executable of the step's process has in it.
  std::string contains;
  // has_source, failed: whether an argument is a source file, and whether the process failed.
  std::optional<bool> has_source;
  std::optional<bool> failed;
  // What the rule is for: its causes, or in [[exact_math]] modes, or in [[inspection]] shows.
  Patterns topics;

  // add, set: the arguments to add to the process, and the NAME=VALUE entries to set.
  std::vector<std::string> added;
  std::vector<std::string> variables;
  // append: NAME=WORDS entries. The words go after those that the process has in the variable.
  std::vector<std::string> appended;
  // cmake: for `lockstep fix`, the code that makes the change in a CMake project, if that is more
  // than an option for compiles. [[advice]] may have this too.
  std::string cmake;
  // text: the stage's name, the advice, or a description of the change to replace the generated
  // one.
  std::string text;
};

struct Manifest {
  // A Python module of the probe, which is loaded just before a module of the compiler.
  struct Hook {
    std::string import;
    std::string module;
  };

  // A program that shrinks the inputs of one language, for `lockstep reduce`.
  struct Reducer {
    // language: as `lockstep doctor` names it, such as "LLVM IR".
    std::string language;
    // files: the inputs that it takes.
    Patterns files;
    // command: the program and its arguments, to which the input's name is appended. It runs in a
    // folder with the input and the script "./test", which it has to call for each candidate.
    std::vector<std::string> command;
    // inverted: it expects "./test" to exit with 1, not 0, if a candidate still has the finding.
    bool inverted = false;
    // install: the command that installs it.
    std::string install;
  };

  // The absolute path of the probe's folder.
  std::string folder;
  // name: by default the folder's name. If two probes have one name, the first on the path is used.
  std::string name;
  // priority. The remedies of a probe with a higher one are tried first.
  int64_t priority = 0;

  // compiler.programs: each of these, with all that it starts, is one unit.
  Patterns programs;
  // compiler.libraries: the names under which compilers inside a process report their units.
  Patterns libraries;
  // compiler.traced: any program that reports stages, and that no probe names, is this probe's.
  bool claims_traced = false;
  // compiler.runs: how many runs have to agree by default, for a compiler whose defects show
  // rarely.
  uint64_t least_runs = 0;
  // compiler.tools: programs that do only what their arguments and their inputs say, so that the
  // launcher may cache their results.
  Patterns tools;
  // compiler.starts: PATTERN=PROGRAM, for a driver that finds another compiler on PATH.
  std::vector<std::string> host_compilers;
  // compiler.listed: the programs that a worker lists as its toolchains.
  Patterns listed_programs;
  // compiler.packages: the compiler's Python packages, in lower case and with hyphens, such as
  // "numba-cuda". `lockstep doctor` says whether they are installed.
  std::vector<std::string> packages;
  // compiler.vendor_kernels: kernels that the vendor's own headers bring. Other targets lack them.
  Patterns vendor_kernels;
  // pipeline.sources: the files that a built-in pipeline compiles if they are given without a
  // command. Only the probe `pipelines` can set it usefully, since the pipelines are code.
  Patterns sources;

  // doctor.program, doctor.install: a program that `lockstep doctor` looks for on PATH, and the
  // command that installs it. doctor.name: the label of that line, by default the program's name.
  std::string doctor_program;
  std::string doctor_install;
  std::string doctor_name;

  // init.suite, init.command: the suite that `lockstep init` writes for a Python project that
  // depends on one of compiler.packages. That suite compares generated code and no files.
  std::string init_suite;
  std::vector<std::string> init_command;
  // init.files: `lockstep init` also chooses this suite, and has it compare files, for a project
  // that has one of these files or folders and no build system.
  std::vector<std::string> init_files;

  // [[reducer]]: the first that takes an input is used.
  std::vector<Reducer> reducers;

  // launcher.set: NAME=VALUE for the run that makes the artifacts of `lockstep compile`.
  std::vector<std::string> launcher_variables;
  // launcher.caches: folders that a compile may write to on the side. Their files are not compared.
  Patterns launcher_caches;
  // launcher.bypass: compiler caches, which are taken off the front of a command.
  Patterns compiler_caches;
  // launcher.show_settings, launcher.keep_if: the option with which those print their settings, and
  // regular expressions for settings that change the compile. The group in each is the name.
  std::string settings_option;
  std::vector<std::shared_ptr<const RE2>> rewriting_settings;
  // launcher.local_variables: those that make a compiler run other programs of this machine, or
  // write further files. With one of them set, a compile is not sent to a server.
  Patterns local_variables;
  // launcher.jobserver: those of compiler.tools whose work depends on MAKEFLAGS.
  Patterns jobserver_clients;

  // [[hook]]
  std::vector<Hook> hooks;
  // sites.programs: the interpreters whose source lines can be pinned and flipped.
  Patterns site_programs;
  // sites.unforkable_back_end: later stages need threads or a GPU, which a fork loses. Trials from
  // a snapshot then end with the first code that differs.
  bool has_unforkable_back_end = false;
  // sites.helpers: Python packages whose sites count as their caller's.
  std::vector<std::string> helper_packages;
  // sites.bystanders: Python packages whose sites stay pinned and are never blamed.
  std::vector<std::string> bystander_packages;

  // tap.programs, tap.libraries: the programs that are started through lockstep-tap, which switches
  // their tracing on, by their own names or those of their libraries. Each is a prefix or
  // "*ENDING".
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
  // variables.for_reducing: NAME=VALUE for the many runs in which `lockstep reduce` repeats a
  // failure.
  std::vector<std::string> reducing_variables;
  // variables.send: the variables that go to a server with a check.
  Patterns sent_variables;
  // variables.record: the variables that are stored with a check. They must hold no secrets.
  std::vector<std::string> recorded_variables;
  // variables.flags: the variables that hold flags for the compiler.
  Patterns flag_variables;

  // files.caches: the compiler's cache folders. No file in them is an output.
  Patterns probed_caches;
  // files.other_caches: cache folders in which a known compiler's products are still outputs.
  Patterns other_caches;
  // files.bookkeeping: logs and state, as names of files or folders.
  Patterns bookkeeping;
  // files.state: folders that a tool reads again in its next run, but that spare it no compile.
  Patterns tool_state;
  // files.scaffolding: temporary files that the compiler builds for itself, and are no products.
  Patterns scaffolding;
  // files.sources: arguments that name a compiler's source, beyond those of the C family.
  Patterns source_files;
  // files.code: names of files that hold the compiler's IR or generated code.
  Patterns code_files;
  // files.needs_gpu: outputs that only a machine with a GPU writes.
  Patterns gpu_outputs;
  // files.temporary_ids: names that are new in each run, as a prefix and a ? for each character
  // that changes, such as "mycc_????".
  std::vector<std::string> temporary_ids;
  // files.random_names: regular expressions for paths. Each has one group, which matches the
  // part that is new in each run.
  std::vector<std::shared_ptr<const RE2>> random_names;

  // [[stage]]: the first that applies names a step of the probe's units.
  std::vector<Rule> stages;
  // [[remedy]], the likeliest first, and [[advice]] for when none of them helps.
  std::vector<Rule> remedies;
  std::vector<Rule> advice;
  // [[exact_math]]: changes that turn off one fast-math mode, the likeliest first.
  std::vector<Rule> exact_math;
  // [[inspection]]: changes that add debug information to GPU code.
  std::vector<Rule> inspections;
  // math.MODE, for each of kMathModes: the flag to name in general advice on that mode, such as
  // "mycc --no-fma". The advice joins those of all probes; see workflows/targets/numerics.cc.
  std::map<std::string_view, std::string> math_flags;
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
