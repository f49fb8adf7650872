#include "compiler_core/compile/plain_run.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/compare/units.h"
#include "compiler_core/compile/lookups.h"
#include "compiler_core/recorder.h"
#include "compiler_core/run/harvest.h"
#include "compiler_core/session.h"
#include "proto/compile_command.h"
#include "proto/files.h"

namespace lockstep {
namespace {

constexpr char kLogName[] = "/lookups";

absl::Status KeepContent(const std::string& location, CheckSink& sink, v1::File& file) {
  file.set_kind(v1::File::REGULAR);
  file.set_has_content(true);
  return ReadChunks(location, [&](std::string_view chunk) -> absl::Status {
    ASSIGN_OR_RETURN(*file.add_chunks(), sink.Keep(chunk));
    file.set_size(file.size() + chunk.size());
    return absl::OkStatus();
  });
}

// Caches and temporary files, which nobody misses.
bool IsLitter(const RunRecord& run, const std::string& path) {
  const auto home = run.variables.find("HOME");
  return DirectoryName(path) == run.trace.temporary_folder ||
         (home != run.variables.end() && path.starts_with(home->second + "/."));
}

absl::Status Unnamed(const std::string& path) {
  return absl::FailedPreconditionError(
      absl::StrCat("it writes ", path, ", which its command does not name"));
}

absl::Status AddArtifacts(const v1::CompileRequest& compile, const v1::CheckRequest& check,
                          const RunRecord& run, const std::set<std::string>& escaped,
                          CheckSink& sink, PlainRun& plain) {
  RunRecord written;
  written.files = run.files;
  for (const std::string& path : escaped) RETURN_IF_ERROR(Harvest(path, path, {}, written));
  const CompileCommand command(compile);
  std::string litter;
  for (const auto& [path, file] : written.files) {
    if (path == "-" || absl::StrContains(path, "/__pycache__/")) continue;
    if (!compile.source().empty() &&
        !MatchesGlob(AbsoluteGlob(check.outputs(0), check.directory()), path))
      continue;
    if (!command.MayWrite(path) && IsLitter(run, path)) {
      litter = path;
      continue;
    }
    if (!command.MayWrite(path) && !compile.in_place()) return Unnamed(path);
    if (file.is_link)
      return absl::FailedPreconditionError(absl::StrCat("it writes ", path, ", a link"));
    v1::File& artifact = *plain.result.add_artifacts();
    artifact.set_path(path);
    artifact.set_executable(file.executable);
    RETURN_IF_ERROR(KeepContent(file.location, sink, artifact));
    RecordOutput(ShownPath(run.trace, path, check.directory()), file, *plain.run.add_outputs());
  }
  // With nothing else to show, that was its purpose.
  if (!litter.empty() && plain.run.outputs().empty() && run.succeeded()) return Unnamed(litter);
  if (run.files.at("-").digest.size != 0)
    RecordOutput("-", run.files.at("-"), *plain.run.add_outputs());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PlainRun> RunPlainly(const v1::CompileRequest& compile,
                                    const v1::CheckRequest& check, CheckSink& sink,
                                    const std::atomic<bool>& cancelled) {
  v1::CheckRequest request = check;
  // Nothing is set up for a dimension that is not varied.
  request.set_vary("none");
  request.add_fixed_environment("CCACHE_DISABLE=1");
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                   Session::Start(request, sink, cancelled));
  const LocalRunner& runner = session->runner();
  if (runner.isolation().kind == Isolation::Kind::kSequence) {
    return absl::FailedPreconditionError(
        absl::StrCat("it can have no private view at its own paths: ", runner.isolation().reason));
  }
  const auto job = std::make_shared<Job>(*session->setup().job);
  job->command.insert(job->command.begin(), {runner.runtime().folder + "/lockstep-lookups",
                                             runner.ShownRunFolder() + kLogName});
  const absl::Time start = absl::Now();
  const RunRequest bare{.job = job, .bare = true};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, session->RunAll({&bare, 1}));
  const RunRecord& run = *runs[0];

  PlainRun plain;
  plain.result.set_exit_code(run.exit_code);
  plain.run.set_seconds(run.seconds);
  plain.run.set_cpu_seconds(run.cpu_seconds);
  plain.run.set_purpose("make the artifacts");
  const std::string log = ReadFile(run.folder + kLogName).value_or("");
  AddAssumptions(log, run.trace.temporary_folder, start, plain.result);
  RETURN_IF_ERROR(KeepContent(absl::StrCat(run.folder, "/", kStdoutFile), sink,
                              *plain.result.mutable_standard_output()));
  RETURN_IF_ERROR(KeepContent(absl::StrCat(run.folder, "/", kStderrFile), sink,
                              *plain.result.mutable_standard_error()));
  const std::set<std::string> escaped =
      EscapedFiles(log, start, [&](std::string_view path) { return runner.IsPrivate(path); });
  RETURN_IF_ERROR(AddArtifacts(compile, check, run, escaped, sink, plain));
  return plain;
}

}  // namespace lockstep
