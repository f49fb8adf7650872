#pragma once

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
  // A compiler's product in a temporary place, whose name may not come again in another run.
  bool temporary = false;
};

// By the name that the user sees. "-" is standard output.
using Outputs = std::map<std::string, Output>;

// Whether `path` matches `pattern`, or lies in a folder that does. `**` spans folders.
bool MatchesGlob(std::string_view pattern, std::string_view path);

// A glob that is relative to `directory` as an absolute one, for real paths.
std::string AbsoluteGlob(const std::string& glob, const std::string& directory);

// The folder in which all matches of an absolute pattern lie.
std::string FixedFolder(std::string_view pattern);

// Which of a run's files are its outputs.
//
// The user may name them with globs. By default they are the files that the run leaves in the tree
// and in build folders outside it, less bookkeeping and caches; what known compilers produce, even
// in passing or on standard output; and the code of programs that are compiled in memory.
class OutputRules {
 public:
  // Globs are relative to `directory`. An ignored one without a slash matches in any folder.
  OutputRules(std::string directory, std::span<const std::string> wanted,
              std::span<const std::string> ignored, bool sources_only = false);

  // Learns from a check's runs how to pair their programs and temporary products, which files
  // outside the tree count, and which outputs some runs lack only because a test was flaky or not
  // reached. Those agree wherever they are there, and are then no outputs.
  void Reconcile(std::span<const Run> runs);

  Outputs Select(const RunRecord& run) const;

  // The wanted globs that match nothing in any of the runs, as the user wrote them.
  std::set<std::string> Unmatched(std::span<const Run> runs) const;
  // What the run wrote in the tree or beside it that is no output, as the user would name it.
  std::set<std::string> LeftOut(const RunRecord& run) const;

  // Where the wanted files lie.
  std::vector<std::string> Folders() const;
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

  bool IsIgnored(const std::string& path, const RunTrace& trace) const;
  bool IsOutputByDefault(const std::string& path, const RunRecord& run) const;
  void AddTemporaryProducts(const RunRecord& run, Outputs& outputs) const;
  void AddPrograms(const RunRecord& run, Outputs& outputs) const;

  std::string directory_;
  std::vector<Glob> wanted_;
  std::vector<std::string> ignored_;
  bool sources_only_;
  ProgramNames program_names_;
  ProductNames product_names_;
  OutsideFiles outside_files_;
  std::set<std::string> excused_;
  std::set<std::string> lone_outputs_;
};

// A file of the run as an output.
Output OutputAt(const RunRecord& run, const std::string& path);

// The outputs of a successful run, in the form that is compared.
Observation ObservationOf(const Outputs& outputs);

// The names of the outputs that differ, or that only one side has, in alphabetical order.
std::vector<std::string> DifferingOutputs(const Outputs& first, const Outputs& second);

}  // namespace lockstep::engine
