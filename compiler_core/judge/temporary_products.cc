#include "compiler_core/judge/temporary_products.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/probes/tap/piped_result.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// Whether the file is what the compiler was run for, and not one that only passes between its own
// tools. A deleted file is a result if a process outside the unit deleted it.
bool IsResultOfUnit(const RunTrace& trace, const FileVersion& file, const Step& step) {
  const Process& compiler = trace.processes[step.unit_index];
  const std::string_view named = OutputArgument(compiler);
  if (file.path.ends_with(kPipedResult)) return true;
  // The unit withdraws its own result if the tap stops a compile and starts it anew.
  if (file.retired_by != kNoIndex && trace.Descends(file.retired_by, step.unit_index)) return false;
  if (!named.empty() && file.path == ReplacePath(AbsolutePath(named, compiler.directory),
                                                 trace.shown_tree, trace.tree))
    return true;
  const auto depfile = std::ranges::find(compiler.arguments, "-MF");
  if (IsDepfile(file.path) ||
      (compiler.arguments.end() - depfile >= 2 && BaseName(depfile[1]) == BaseName(file.path)))
    return false;
  if (file.survives) return named.empty() || trace.processes[step.index].output != 0;
  return file.retired_by != kNoIndex;
}

// The source of the compiler, if a shell wrote those few lines in this run and deleted them again.
const FileVersion* ThrowawaySource(const RunRecord& run, const Process& compiler) {
  constexpr uint64_t kLongest = 2048;
  static const LazyRE2 kWriters = {"(?:ba|da)?sh|cat|echo|printf"};
  const RunTrace& trace = run.trace;
  const auto version = trace.latest.find(ReplacePath(
      AbsolutePath(SourceArgument(compiler), compiler.directory), trace.shown_tree, trace.tree));
  if (version == trace.latest.end()) return nullptr;
  const FileVersion& file = trace.files[version->second];
  const bool is_throwaway =
      !file.survives && file.digest && file.digest->size <= kLongest &&
      RE2::FullMatch(trace.ProcessOf(trace.AuthorOf(version->second)).name(), *kWriters);
  return is_throwaway ? &file : nullptr;
}

// A hand-written configure script tests the compiler on a source such as test$$.c, or on one in a
// `mktemp -d` folder, and deletes the result. That result holds the source's name, which is new in
// each run, so it could never agree. `tests` are the earlier such results, which it may link.
bool IsCompilerTest(const RunRecord& run, const FileVersion& result, const Step& step,
                    const std::set<int>& tests) {
  const RunTrace& trace = run.trace;
  if (result.survives) return false;
  const FileVersion* source = ThrowawaySource(run, trace.processes[step.unit_index]);
  if (source == nullptr) {
    return SourceArgument(trace.processes[step.unit_index]).empty() &&
           std::ranges::any_of(trace.processes[step.index].reads,
                               [&](int file) { return tests.contains(file); });
  }
  static const LazyRE2 kNewName = {R"(\*|\d{2})", RE2::Latin1};
  static const LazyRE2 kAsksForTime = {"__(?:TIME|DATE)", RE2::Latin1};
  const std::string masked = trace.Masked(source->path);
  const bool holds_new_name =
      RE2::PartialMatch(BaseName(masked), *kNewName) || result.digest->masked != result.digest->low;
  return holds_new_name &&
         !RE2::PartialMatch(ReadFile(run.LocationOf(*source)).value_or(""), *kAsksForTime);
}

// "*.o" for "dir/x123.o". What only looks like an ending, as in "tmp.A1b2C3", is left out.
std::string Ending(std::string_view name) {
  static const LazyRE2 kEnding = {R"(\.(?:[a-z+]{1,6}|f\d\d|S)$)", RE2::Latin1};
  std::string_view ending;
  kEnding->Match(name, 0, name.size(), RE2::UNANCHORED, &ending, 1);
  return absl::StrCat("*", ending);
}

bool PrintsResult(const Process& compiler) {
  const std::string_view named = OutputArgument(compiler);
  if (!named.empty()) return named == "-" || named == "/dev/stdout" || named == "/dev/fd/1";
  const auto has = [&](std::string_view flag) { return HasArgument(compiler, flag); };
  if (has("-E") || IsTool(compiler.name(), "cpp")) return true;
  if (has("-M") || has("-MM")) return !has("-MF");
  // opt, llc and MLIR's tools print their result unless they are given a file for it.
  return !compiler.stage_files.empty() && compiler.writes.empty() && !has("-disable-output") &&
         !has("--disable-output") && !has("-fsyntax-only");
}

// Follows pipes, such as that of `gcc -E a.c | grep -v '^#'`.
bool ReachesStandardOutput(const RunTrace& trace, const Process& process, int pipes_left = 16) {
  if (process.output == 0) return !process.silenced;
  return process.output != wire::Event::kRedirected && pipes_left > 0 &&
         std::ranges::any_of(trace.processes, [&](const Process& reader) {
           return reader.input == process.output && reader.writes.empty() &&
                  ReachesStandardOutput(trace, reader, pipes_left - 1);
         });
}

// `path` without the folders that the tree lies in too, since those are not the command's doing.
std::string_view BelowSharedFolders(std::string_view path, const std::string& tree) {
  const std::string folder = tree + "/";
  const size_t shared = std::ranges::mismatch(path, folder).in1 - path.begin();
  return path.substr(path.substr(0, shared).rfind('/') + 1);
}

bool WroteOnlyDepfiles(const RunRecord& run) {
  bool any = false;
  for (const auto& [path, file] : run.files) {
    if (!path.starts_with('/') || file.digest.size == 0 || IsBookkeeping(path)) continue;
    if (!IsDepfile(path)) return false;
    any = true;
  }
  return any && std::ranges::none_of(run.trace.processes, &Process::IsBuildTool);
}

}  // namespace

bool IsCompilersFile(const RunTrace& trace, int file) {
  const FileVersion& version = trace.files[file];
  return version.digest && version.digest->size != 0 && version.path.starts_with('/') &&
         Unit(trace, trace.AuthorOf(file)).IsCompilation() && !IsConfigureTest(version.path) &&
         !IsInToolState(BelowSharedFolders(version.path, trace.tree)) &&
         (version.survives || !AnyProbeLists(&Manifest::scaffolding, BaseName(version.path)));
}

std::vector<TemporaryProduct> TemporaryProducts(const RunRecord& run,
                                                const std::string& directory) {
  const RunTrace& trace = run.trace;
  std::vector<TemporaryProduct> products;
  std::set<int> tests;
  for (int index = 0; index < std::ssize(trace.files); ++index) {
    const FileVersion& file = trace.files[index];
    if (file.survives && (IsWithin(file.path, trace.tree) || trace.Masked(file.path) == file.path))
      continue;
    if (!IsCompilersFile(trace, index) || run.IsCacheEntry(file.path)) continue;
    const Step step = StepOf(trace, trace.AuthorOf(index));
    if (!IsResultOfUnit(trace, file, step)) continue;
    if (IsCompilerTest(run, file, step, tests)) {
      tests.insert(index);
      continue;
    }
    const std::string unit = Unit(trace, step.index).Name(directory);
    const auto name = [](std::string_view product, std::string_view source) {
      return absl::StrCat(product, " (from ", source, ")");
    };
    // Each test of a suite may compile a file of one name, in a temporary folder of its own.
    const std::string test = TestOf(trace, step.index);
    products.push_back({index,
                        {name(SteadyPath(trace, file.path, directory),
                              test.empty() ? unit : absl::StrCat(unit, " in ", test)),
                         name(Ending(file.path), unit), name(Ending(file.path), Ending(unit))}});
  }
  return products;
}

ProductNames::ProductNames(std::span<const Run> runs, const std::string& directory) {
  std::vector<std::vector<TemporaryProduct>> unpaired;
  for (const Run& run : runs) {
    if (run->succeeded()) unpaired.push_back(TemporaryProducts(*run, directory));
  }
  for (size_t level = 0; level < 2; ++level) {
    std::map<std::string, std::set<size_t>> having;
    for (size_t run = 0; run < unpaired.size(); ++run) {
      for (const TemporaryProduct& product : unpaired[run])
        having[product.names[level]].insert(run);
    }
    for (const auto& [name, its_runs] : having) {
      if (its_runs.size() == unpaired.size()) steady_.insert(name);
    }
    for (std::vector<TemporaryProduct>& products : unpaired) {
      std::erase_if(products, [&](const TemporaryProduct& product) {
        return steady_.contains(product.names[level]);
      });
    }
  }
}

const std::string& ProductNames::Of(const TemporaryProduct& product) const {
  const auto* name = std::ranges::find_if(
      product.names, [&](const std::string& each) { return steady_.contains(each); });
  return name != product.names.end() ? *name : product.names.back();
}

bool PrintsProduct(const RunRecord& run) {
  const auto printed = run.files.find("-");
  if (printed == run.files.end() || printed->second.digest.size == 0 || run.reports.suite)
    return false;
  const RunTrace& trace = run.trace;
  for (int index = 0; index < std::ssize(trace.processes); ++index) {
    const Process& process = trace.processes[index];
    if (CompilerProbe(trace, index) != nullptr && PrintsResult(process) &&
        Unit(trace, index).root() == index && ReachesStandardOutput(trace, process)) {
      return true;
    }
  }
  return WroteOnlyDepfiles(run);
}

}  // namespace lockstep::engine
