#include "compiler_core/judge/outputs.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/judge/cache_hits.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine {
namespace {

using Parts = std::span<const std::string>;

std::vector<std::string> Split(std::string_view path) {
  return absl::StrSplit(path, '/', absl::SkipEmpty());
}

bool MatchesParts(Parts pattern, Parts path) {
  // matched[i]: the pattern so far matches the first i parts of the path.
  std::vector<bool> matched(path.size() + 1);
  matched[0] = true;
  for (const std::string& part : pattern) {
    std::vector<bool> next(matched.size());
    for (size_t i = 0; i <= path.size(); ++i) {
      next[i] = part == "**" ? matched[i] || (i > 0 && next[i - 1])
                             : i > 0 && matched[i - 1] &&
                                   (part == path[i - 1] ||
                                    fnmatch(part.c_str(), path[i - 1].c_str(), 0) == 0);
    }
    matched = std::move(next);
  }
  return std::ranges::find(matched, true) != matched.end();
}

// Python caches the bytecode of what it imports. But bytecode that it was asked for is a product.
bool IsRequestedBytecode(const RunRecord& run, const std::string& path) {
  const int version = path.ends_with(".pyc") ? OutputAt(run, path).version : kNoIndex;
  if (version == kNoIndex) return false;
  const Process& writer = run.trace.ProcessOf(run.trace.AuthorOf(version));
  return HasArgument(writer, "compileall") || HasArgument(writer, "py_compile");
}

// Outputs that share a name, by that name and then by digest, each with the lowest rank that made
// it. They are numbered in the order of their ranks and then of their digests ("a.o", "a.o #2"),
// since parallel jobs may write them in any order.
using Versions = std::map<std::string, std::map<uint64_t, std::pair<int, Output>>>;

void AddVersions(const Versions& versions, Outputs& outputs) {
  for (const auto& [name, distinct] : versions) {
    std::multimap<int, const Output*> by_rank;
    for (const auto& [digest, ranked] : distinct) by_rank.emplace(ranked.first, &ranked.second);
    int count = 0;
    for (const auto& [rank, output] : by_rank)
      outputs[++count == 1 ? name : absl::StrCat(name, " #", count)] = *output;
  }
}

// How far a run got in a test: 2 if the test passed, 1 if it failed, and 0 if it did not run.
int HowFar(const RunRecord& run, const std::string& test) {
  const auto found = run.reports.tests.find(test);
  if (found == run.reports.tests.end()) return 0;
  if (found->second == TestOutcome::kPassed) return 2;
  return found->second == TestOutcome::kFailed ? 1 : 0;
}

}  // namespace

// Files are recorded under their real paths, so links in the pattern's folders are resolved.
std::string AbsoluteGlob(const std::string& glob, const std::string& directory) {
  const size_t slash = glob.rfind('/', glob.find_first_of("*?["));
  const size_t split = slash == std::string::npos ? 0 : slash + 1;
  std::error_code error;
  const std::string written = AbsolutePath(glob.substr(0, split), directory);
  const std::string folder = std::filesystem::weakly_canonical(written, error);
  return AbsolutePath(
      glob.substr(split),
      absl::StrReplaceAll(error ? written : folder,
                          {{"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"\\", "\\\\"}}));
}

bool MatchesGlob(std::string_view pattern, std::string_view path) {
  return MatchesParts(Split(pattern), Split(path));
}

std::string FixedFolder(std::string_view pattern) {
  return std::string(DirectoryName(pattern.substr(0, pattern.find_first_of("*?[\\"))));
}

bool OutputRules::Glob::Matches(const std::string& path, const WrittenFile& file) const {
  if (path == "-" || written == "-") return path == written && file.digest.size != 0;
  return MatchesGlob(absolute, path);
}

OutputRules::OutputRules(std::string directory, std::span<const std::string> wanted,
                         std::span<const std::string> ignored, bool sources_only)
    : directory_(std::move(directory)), sources_only_(sources_only) {
  for (const std::string& glob : wanted) wanted_.push_back({glob, AbsoluteGlob(glob, directory_)});
  for (std::string glob : ignored) {
    while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
    ignored_.push_back(absl::StrContains(glob, '/') ? AbsoluteGlob(glob, directory_) : glob);
  }
}

bool OutputRules::IsIgnored(const std::string& path, const RunTrace& trace) const {
  // The folders above the tree are not the command's doing.
  const std::string own =
      IsWithin(path, trace.tree) ? path.substr(trace.tree.size()) : std::string(BaseName(path));
  return std::ranges::any_of(ignored_, [&](const std::string& glob) {
    if (path == "-") return glob == "-";
    return glob.starts_with('/') ? MatchesGlob(glob, path) : MatchesGlob("**/" + glob, own);
  });
}

bool OutputRules::IsOutputByDefault(const std::string& path, const RunRecord& run) const {
  const RunTrace& trace = run.trace;
  // Standard output is in the trace only if it holds a compiler's product (see PrintsProduct). The
  // results of in-process compiles are left to AddPrograms.
  if (!path.starts_with('/')) return path == "-" && trace.latest.contains(path);
  const auto was_written = [&](const std::string& other) {
    return run.files.contains(other) || std::ranges::count(run.folders, other) != 0;
  };
  if (run.logs.contains(path) || run.IsCacheEntry(path) || IsGeneratedBuildFile(path, was_written))
    return false;
  const auto is_compilers = [&] {
    const int version = OutputAt(run, path).version;
    return version != kNoIndex && IsCompilersFile(trace, version);
  };
  if (!IsWithin(path, trace.tree)) {
    return outside_files_.IsOutput(path, trace) ||
           (trace.Masked(path) == path && !(IsDepfile(path) && IsBookkeeping(path)) &&
            is_compilers());
  }
  const std::string_view own = std::string_view(path).substr(trace.tree.size());
  if (IsRequestedBytecode(run, path)) return true;
  if (IsBookkeeping(own) || IsInProbedCache(own)) return false;
  return !IsInKnownCache(own) || is_compilers();
}

Output OutputAt(const RunRecord& run, const std::string& path) {
  const auto found = run.trace.latest.find(path);
  const bool traced = found != run.trace.latest.end() && run.trace.files[found->second].survives;
  return {run.files.at(path), traced ? found->second : kNoIndex};
}

Outputs OutputRules::Select(const RunRecord& run) const {
  const RunTrace& trace = run.trace;
  Outputs outputs;
  for (const auto& [path, file] : run.files) {
    const bool wanted = by_default() ? IsOutputByDefault(path, run)
                                     : std::ranges::any_of(wanted_, [&](const Glob& glob) {
                                         return glob.Matches(path, file);
                                       });
    if (wanted && !IsIgnored(path, trace))
      outputs[ShownPath(trace, path, directory_)] = OutputAt(run, path);
  }
  if (by_default()) AddTemporaryProducts(run, outputs);
  if (by_default() || sources_only_) AddPrograms(run, outputs);
  for (const std::string& name : excused_) outputs.erase(name);
  return outputs;
}

OutputRules OutputRules::Stripped() const {
  OutputRules rules = *this;
  rules.is_stripped_ = true;
  return rules;
}

OutputRules OutputRules::Untuned(const std::set<std::string>& left_out) const {
  OutputRules rules = *this;
  rules.is_untuned_ = true;
  rules.excused_.insert(left_out.begin(), left_out.end());
  return rules;
}

void OutputRules::Reconcile(std::span<const Run> runs) {
  program_names_ = ProgramNames(runs);
  if (by_default()) {
    product_names_ = ProductNames(runs, directory_);
    outside_files_.Learn(runs);
  }
  excused_.clear();
  lone_outputs_.clear();
  const std::set<std::string> irregular = IrregularTests(runs);
  if (irregular.empty()) return;
  std::vector<Run> successes;
  std::ranges::copy_if(runs, std::back_inserter(successes), &RunRecord::succeeded);
  std::map<std::string, std::map<Run, Output>> versions;
  for (const Run& run : successes) {
    for (const auto& [name, output] : Select(*run)) versions[name][run] = output;
  }
  for (const auto& [name, having] : versions) {
    const auto& [run, output] = *having.begin();
    const auto is_alike = [&](const auto& other) { return other.second.file.SameAs(output.file); };
    if (having.size() == successes.size() || !std::ranges::all_of(having, is_alike)) continue;
    // The trace does not say which test wrote a plain file. Its absence is excused if any test got
    // further in a run that has the file than in all runs that lack it.
    const auto accounts_for_it = [&](const std::string& test) {
      std::array<int, 2> furthest = {};
      for (const Run& each : successes) {
        int& own = furthest[having.contains(each) ? 1 : 0];
        own = std::max(own, HowFar(*each, test));
      }
      return furthest[0] < furthest[1];
    };
    const CompiledProgram* program = run->trace.ProgramOf(output.version);
    if (program != nullptr ? program_names_.MayBeMissing(*program)
                           : std::ranges::any_of(irregular, accounts_for_it)) {
      excused_.insert(name);
      if (having.size() == 1) lone_outputs_.insert(name);
    }
  }
}

void OutputRules::AddPrograms(const RunRecord& run, Outputs& outputs) const {
  // Compiles of one program in one test may come in any order and any number of times, so their
  // results are compared as a set.
  Versions versions;
  const CodeByKey code(run.trace);
  for (const InProcessCompile& compile : run.trace.compiles) {
    std::vector<int> results = compile.died_in.empty() ? code.TakenBy(compile) : std::vector<int>();
    results.insert(results.end(), compile.writes.begin(), compile.writes.end());
    for (const int index : results) {
      const FileVersion& file = run.trace.files[index];
      if (IsIgnored(file.label, run.trace) ||
          (is_untuned_ && file.kind == FileVersion::Kind::kAutotunerChoice))
        continue;
      Output output = OutputAt(run, file.path);
      if (is_stripped_ && file.stripped != 0) output.file.digest = StrippedDigest(file.stripped);
      output.program = program_names_.Of(compile.program);
      const int rank = compile.rank.value_or(0);
      auto& distinct = versions[absl::StrCat(file.label, " of ", output.program)];
      // Compiles are in the order of their ranks, so the first with this digest has the lowest.
      distinct.try_emplace(output.file.digest.low, rank, output);
    }
  }
  AddVersions(versions, outputs);
}

void OutputRules::AddTemporaryProducts(const RunRecord& run, Outputs& outputs) const {
  Versions versions;
  for (const TemporaryProduct& product : TemporaryProducts(run, directory_)) {
    const FileVersion& file = run.trace.files[product.file];
    if (IsIgnored(file.path, run.trace) || (file.survives && IsOutputByDefault(file.path, run)))
      continue;
    versions[product_names_.Of(product)].try_emplace(
        file.digest->low, 0,
        Output{{.location = run.LocationOf(file), .digest = *file.digest},
               product.file,
               /*temporary=*/true});
  }
  AddVersions(versions, outputs);
}

std::set<std::string> OutputRules::Unmatched(std::span<const Run> runs) const {
  std::set<std::string> unmatched;
  for (const Glob& glob : wanted_) {
    const auto matches = [&](const auto& entry) {
      return glob.Matches(entry.first, entry.second) && !IsIgnored(entry.first, runs[0]->trace);
    };
    if (std::ranges::none_of(
            runs, [&](const Run& run) { return std::ranges::any_of(run->files, matches); })) {
      unmatched.insert(glob.written);
    }
  }
  return unmatched;
}

std::set<std::string> OutputRules::LeftOut(const RunRecord& run) const {
  const Outputs outputs = Select(run);
  std::set<std::string> temporaries;
  for (const auto& [name, output] : outputs) {
    if (output.temporary) temporaries.insert(output.file.location);
  }
  std::set<std::string> names;
  for (const auto& [path, file] : run.files) {
    std::string name = ShownPath(run.trace, path, directory_);
    const bool elsewhere = !IsWithin(path, run.trace.tree) &&
                           (IsBookkeeping(path) || IsInKnownCache(path) || run.IsCacheEntry(path));
    // Standard output and the results of in-process compiles are no files.
    if (path.starts_with('/') && !elsewhere && !outputs.contains(name) &&
        !temporaries.contains(file.location)) {
      names.insert(std::move(name));
    }
  }
  return names;
}

std::vector<std::string> OutputRules::Folders() const {
  std::vector<std::string> folders;
  for (const Glob& glob : wanted_) {
    std::string folder = FixedFolder(glob.absolute);
    for (std::error_code error; folder != "/" && !std::filesystem::exists(folder, error);) {
      folder = std::string(DirectoryName(folder));
    }
    if (glob.written != "-") folders.push_back(std::move(folder));
  }
  return folders;
}

Observation ObservationOf(const Outputs& outputs) {
  Observation observation;
  for (const auto& [name, output] : outputs) {
    Artifact& artifact = observation.artifacts[name] = output.file.AsArtifact();
    artifact.program = output.program;
  }
  return observation;
}

std::vector<std::string> DifferingOutputs(const Outputs& first, const Outputs& second) {
  const std::set<std::string> names =
      DifferingArtifacts(std::array{ObservationOf(first), ObservationOf(second)});
  return {names.begin(), names.end()};
}

}  // namespace lockstep::engine
