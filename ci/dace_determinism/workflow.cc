#include "ci/dace_determinism/workflow.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "ci/dace_determinism/suite_runs.h"
#include "client/report/report_file.h"

namespace lockstep::ci::dace_determinism {
namespace {

// Expands "~", and makes the path absolute and free of links.
std::string PathOf(std::string path, const client::Caller& caller) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, caller.Variable("HOME"));
  path = AbsolutePath(path, caller.directory);
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

absl::StatusOr<std::string> FindPython(const std::string& given, const client::Caller& caller) {
  for (const std::string& name :
       given.empty() ? std::vector<std::string>{"python", "python3"} : std::vector{given}) {
    std::string path = FindProgram(name, caller.Variable("PATH"), caller.directory);
    if (!path.empty()) return path;
  }
  return absl::NotFoundError(absl::StrCat("program not found: ", given.empty() ? "python" : given));
}

absl::Status WriteReport(const Comparison& comparison, const std::string& path) {
  RETURN_IF_ERROR(MakeDirectories(std::string(DirectoryName(path))));
  return client::PublishReport(path, Report(comparison));
}

}  // namespace

absl::StatusOr<Comparison> CompareCaches(const CacheOptions& options, const Differ& differ,
                                         const client::Caller& caller) {
  const absl::StatusOr<std::string> python = FindPython(options.python, caller);
  const absl::StatusOr<std::string> pattern =
      python.ok() ? FetchPattern(*python, caller.environment) : python;
  if (!options.python.empty()) RETURN_IF_ERROR(pattern.status());
  if (!pattern.ok())
    caller.err << "lockstep: found no GT4Py to ask, so folder names are read as in GT4Py 1.2\n";

  std::vector<Cache> caches;
  for (const std::string& path : options.caches) {
    ASSIGN_OR_RETURN(const Listing listing, ListCache(PathOf(path, caller)));
    ASSIGN_OR_RETURN(caches.emplace_back(), ReadCache(listing, pattern.value_or(kKnownPattern)));
  }
  Comparison comparison = Compare(caches[0], caches[1], options.healthy);
  if (!options.diffs_folder.empty())
    RETURN_IF_ERROR(WriteDiffs(comparison, {}, differ, PathOf(options.diffs_folder, caller)));
  if (!options.report.empty())
    RETURN_IF_ERROR(WriteReport(comparison, PathOf(options.report, caller)));
  return comparison;
}

absl::StatusOr<SuiteJob> SuiteJob::Create(const std::string& python, const client::Caller& caller) {
  SuiteJob job;
  ASSIGN_OR_RETURN(job.python_, FindPython(python, caller));
  ASSIGN_OR_RETURN(job.pattern_, FetchPattern(job.python_, caller.environment));
  return job;
}

absl::Status SuiteJob::Prepare(const std::string& work_folder,
                               std::span<const std::string> pytest_arguments,
                               const client::Caller& caller, v1::CheckRequest& request) {
  work_folder_ = PathOf(work_folder.empty() ? "_dace_deterministic_codegen" : work_folder, caller);
  RETURN_IF_ERROR(ClearWorkFolder(work_folder_));
  // The runs write inside the tree, because only there can every machine keep their files apart.
  const std::string here = PathOf(".", caller);
  runs_folder_ = IsWithin(work_folder_, here) ? work_folder_ : here + "/_lockstep_runs";
  RequestSuiteRuns(python_, pytest_arguments, runs_folder_, request);
  return absl::OkStatus();
}

absl::StatusOr<Comparison> SuiteJob::CompareRuns(const v1::Check& check,
                                                 const client::Client& service) const {
  return CompareSuiteRuns(check, runs_folder_, pattern_,
                          [&](std::string_view id) { return service.ReadBlob(id); });
}

absl::Status SuiteJob::WriteResults(const Comparison& comparison, const v1::Check& check,
                                    const Differ& differ) const {
  RETURN_IF_ERROR(WriteDiffs(comparison, check, differ, work_folder_ + "/diffs"));
  return WriteReport(comparison, work_folder_ + "/report.txt");
}

}  // namespace lockstep::ci::dace_determinism
