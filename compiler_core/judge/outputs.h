#pragma once

// Selects the outputs of a run: the things that have to be equal for two runs to agree.
//
// The user may name them with globs. By default they are:
// - the files that the run leaves in the tree and in build folders outside it (outside_files.h),
//   without bookkeeping and caches (bookkeeping.h);
// - what known compilers produce, even in temporary files or on standard output
//   (temporary_products.h);
// - the results of in-process compiles (program_names.h).
//
// Outputs are paired by name, so each must get the same name in every run. Which names recur can be
// seen only from several runs. So call Reconcile with a check's runs before Select.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/judge/outside_files.h"
#include "compiler_core/judge/program_names.h"
#include "compiler_core/judge/temporary_products.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

struct Output {
  WrittenFile file;
  // Its version in the trace, or kNoIndex if no process was seen writing it.
  int version = kNoIndex;
  // The output is a compiler's product that was deleted again, or that has a temporary path.
  bool temporary = false;
  // For a result of an in-process compile: the name of the program that it counts for. After a
  // cache hit, another program has made it.
  std::string program;
};

// By the name that the user sees. "-" is standard output.
using Outputs = std::map<std::string, Output>;

// Whether `path` matches `pattern`, or lies in a folder that does. `**` spans folders.
bool MatchesGlob(std::string_view pattern, std::string_view path);

// Makes a glob that is relative to `directory` absolute, and resolves the links in its fixed part.
std::string AbsoluteGlob(const std::string& glob, const std::string& directory);

// The folder in which all matches of an absolute pattern lie.
std::string FixedFolder(std::string_view pattern);

class OutputRules {
 public:
  // `wanted` and `ignored` are the globs of --output and --ignore, relative to `directory`. An
  // ignored glob without a slash matches in any folder. With `sources_only`, the default outputs
  // are just the results of in-process compiles.
  OutputRules(std::string directory, std::span<const std::string> wanted,
              std::span<const std::string> ignored, bool sources_only = false);

  // Learns from a check's runs how to name compiled programs and temporary products, and which
  // files outside the tree count. It also excuses the outputs that some runs lack only because a
  // test was flaky or not reached, provided that they are equal in all runs that have them. Select
  // leaves excused outputs out.
  void Reconcile(std::span<const Run> runs);

  Outputs Select(const RunRecord& run) const;

  // For experiments: the same rules, but a binary of an in-process compile gets the digest that it
  // has without its debug information (StrippedDigest).
  OutputRules Stripped() const;
  // For experiments: the same rules, without these outputs and without any autotuner's choice.
  OutputRules Untuned(const std::set<std::string>& left_out) const;

  // The wanted globs that match nothing in any of the runs, as the user wrote them.
  std::set<std::string> Unmatched(std::span<const Run> runs) const;
  // The files that the run wrote and that are no outputs, as the user would name them. Caches and
  // bookkeeping outside the tree are not listed.
  std::set<std::string> LeftOut(const RunRecord& run) const;

  // For each wanted glob, the deepest existing folder that holds all its matches.
  std::vector<std::string> Folders() const;
  // Whether an --ignore matches the path.
  bool IsIgnored(const std::string& path, const RunTrace& trace) const;
  bool by_default() const { return wanted_.empty() && !sources_only_; }
  bool sources_only() const { return sources_only_; }
  const ProgramNames& program_names() const { return program_names_; }
  const std::string& directory() const { return directory_; }
  // The excused outputs that only one run has, and that were therefore never compared.
  const std::set<std::string>& lone_outputs() const { return lone_outputs_; }

 private:
  struct Glob {
    bool Matches(const std::string& path, const WrittenFile& file) const;

    std::string written;
    std::string absolute;
  };

  bool IsOutputByDefault(const std::string& path, const RunRecord& run) const;
  void AddTemporaryProducts(const RunRecord& run, Outputs& outputs) const;
  void AddPrograms(const RunRecord& run, Outputs& outputs) const;

  std::string directory_;
  std::vector<Glob> wanted_;
  std::vector<std::string> ignored_;
  bool sources_only_;
  bool is_stripped_ = false;
  bool is_untuned_ = false;
  ProgramNames program_names_;
  ProductNames product_names_;
  OutsideFiles outside_files_;
  std::set<std::string> excused_;
  std::set<std::string> lone_outputs_;
};

// Takes PassTrace::Result::stripped.
inline ContentDigest StrippedDigest(uint64_t stripped) { return {.low = stripped}; }

// An entry of `run.files` as an output.
Output OutputAt(const RunRecord& run, const std::string& path);

// The outputs of a successful run, in the form that is compared.
Observation ObservationOf(const Outputs& outputs);

// The names of the outputs that differ, or that only one side has, in alphabetical order.
std::vector<std::string> DifferingOutputs(const Outputs& first, const Outputs& second);

}  // namespace lockstep::engine
