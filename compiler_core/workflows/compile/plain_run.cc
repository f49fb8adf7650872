#include "compiler_core/workflows/compile/plain_run.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/workflows/common/recorder.h"
#include "compiler_core/workflows/common/session.h"
#include "compiler_core/workflows/compile/effects.h"
#include "compiler_core/workflows/compile/variable_use.h"
#include "proto/compile_command.h"
#include "proto/files.h"
#include "proto/masking.h"

namespace lockstep::engine {
namespace {

constexpr char kLogName[] = "/lookups";
constexpr char kLibraryName[] = "/liblockstep_getenv.so";

// The job with lockstep-lookups in front of its command, and with the user's variables alone.
absl::StatusOr<std::shared_ptr<Job>> TracedJob(const v1::CompileRequest& compile,
                                               Session& session) {
  const LocalRunner& runner = *session.local_runner();
  // By way of a link, since LD_PRELOAD cannot name a path with spaces.
  const std::string library = runner.scratch() + kLibraryName;
  if (symlink((runner.runtime().folder + kLibraryName).c_str(), library.c_str()) != 0)
    return FileError("create", library);
  // A compile that is not given standard input gets one byte, which shows whether it reads any.
  const std::string input = runner.scratch() + "/compile-input";
  RETURN_IF_ERROR(WriteFile(input, compile.has_standard_input() ? compile.standard_input() : "\n"));

  auto job = std::make_shared<Job>(*session.setup().job);
  job->command.insert(job->command.begin(), {runner.runtime().folder + "/lockstep-lookups",
                                             runner.ShownRunFolder() + kLogName, library,
                                             compile.standard_input_is_file() ? "file" : "pipe",
                                             input, absl::StrJoin(compile.descriptors(), ",")});
  if (!compile.source().empty()) return job;
  // Undo the variables that probes set for the runs of a check.
  std::vector<std::string> given(compile.environment().begin(), compile.environment().end());
  given.insert(given.end(), compile.unkeyed_environment().begin(),
               compile.unkeyed_environment().end());
  const Variables own = ParseVariables(given);
  for (const auto& [name, value] : session.setup().runner.variables) {
    if (const auto users = own.find(name); users == own.end()) {
      job->unset.push_back(name);
    } else if (users->second != value) {
      job->set.insert(*users);
    }
  }
  return job;
}

// Stores what the compile wrote, unless it holds a secret. Masked bytes would not be the
// compiler's, so such a result is left without that content and the client has to run the compiler.
struct ContentKeeper {
  absl::Status Keep(const std::string& location, v1::File& file) const {
    file.set_kind(v1::File::REGULAR);
    ASSIGN_OR_RETURN(const std::string content, ReadFile(location));
    if (secrets.MaskFile(content)) {
      result.set_uncacheable("what it writes or prints holds a secret");
      result.set_not_replayable(result.uncacheable());
      result.set_incomplete(true);
      return absl::OkStatus();
    }
    // This happens if the command prints its environment, which names the tracer's library.
    if (absl::StrContains(content, scratch_folder))
      result.set_not_replayable("it writes or prints a path that only its private view has");
    file.set_has_content(true);
    file.set_size(content.size());
    for (size_t at = 0; at < content.size(); at += kChunkBytes) {
      ASSIGN_OR_RETURN(*file.add_chunks(),
                       sink.Keep(std::string_view(content).substr(at, kChunkBytes)));
    }
    return absl::OkStatus();
  }

  const Secrets& secrets;
  const std::string& scratch_folder;
  CheckSink& sink;
  v1::CompileResult& result;
};

// The secrets of the request, and those that a wrapper script exported to the compiler.
Secrets SecretsOfRun(v1::CheckRequest check, std::span<const LookupRecord> records) {
  std::set<std::string_view> variables;
  for (const LookupRecord& record : records) {
    if (record.kind == lookup_log::Kind::kEnvironment) variables.insert(record.text);
  }
  for (const std::string_view variable : variables) check.add_environment(variable);
  return SecretsOf(check);
}

// Whether the file is a cache or a log that the command does not name. Such a file is given to the
// user but not compared, since it may harmlessly hold a time.
bool IsCacheOrLog(const std::string& path, const CompileCommand& command) {
  if (command.Names(path)) return false;
  // A whole build can lie in a cache folder, as those of package managers do.
  const std::string own =
      IsWithin(path, command.directory) ? path.substr(command.directory.size()) : path;
  return own.ends_with(".log") || AnyProbeListsPart(&Manifest::launcher_caches, DirectoryName(own));
}

// A built-in pipeline promises only its binary. It replaces no command of the user's, so its other
// files and effects are dropped.
void KeepPipelinesOutput(const v1::CheckRequest& check, CompileEffects& effects) {
  const std::string glob = AbsoluteGlob(check.outputs(0), check.directory());
  std::erase_if(effects.artifacts, [&](const v1::File& file) {
    return file.kind() != v1::File::REGULAR || !MatchesGlob(glob, file.path());
  });
  effects.not_replayable.clear();
  effects.unrepeatable.clear();
}

absl::Status AddArtifacts(const v1::CompileRequest& compile, const RunRecord& run,
                          CompileEffects effects, const ContentKeeper& keeper, PlainRun& plain) {
  const CompileCommand command(compile);
  std::vector<std::string> compared;
  std::vector<std::string> incidental;
  for (v1::File& artifact : effects.artifacts) {
    const std::string& path = artifact.path();
    if (!compile.in_place() && !command.MayWrite(path)) {
      return absl::FailedPreconditionError(
          absl::StrCat("it writes ", path, ", which its command does not name"));
    }
    if (artifact.kind() == v1::File::REGULAR)
      RETURN_IF_ERROR(keeper.Keep(run.files.at(path).location, artifact));
    if (effects.products.contains(path))
      (IsCacheOrLog(path, command) ? incidental : compared).push_back(path);
    *plain.result.add_artifacts() = std::move(artifact);
  }
  if (run.files.at("-").digest.size != 0) compared.emplace_back("-");
  // If the command wrote nothing else, the caches and logs are its real outputs.
  if (compared.empty()) compared.swap(incidental);
  // What is not compared may differ each time, so it must not come from the cache.
  if (!incidental.empty()) effects.not_replayable = "it writes the cache or log " + incidental[0];
  if (!effects.not_replayable.empty())
    plain.result.set_not_replayable(ValidUtf8(effects.not_replayable));
  for (const std::string& path : compared) {
    RecordOutput(path == "-" ? path : ShownPath(run.trace, path, compile.directory()),
                 run.files.at(path), plain.compared[path]);
  }
  return absl::OkStatus();
}

// Zero if the log has no such record.
int NumberIn(std::span<const LookupRecord> records, lookup_log::Kind kind) {
  const auto record = std::ranges::find(records, kind, &LookupRecord::kind);
  int number = 0;
  return record != records.end() && absl::SimpleAtoi(record->text, &number) ? number : 0;
}

}  // namespace

std::string LiteralGlob(std::string_view path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

void AddNamedOutputs(const v1::CompileRequest& compile, v1::CheckRequest& request) {
  for (const std::string& output : CompileCommand(compile).outputs)
    request.add_outputs(LiteralGlob(output) + (output.ends_with('/') ? "*" : ""));
}

v1::Run PlainRun::Listed() const {
  v1::Run run;
  run.set_seconds(seconds);
  run.set_cpu_seconds(cpu_seconds);
  run.set_purpose("make the artifacts");
  for (const auto& [path, output] : compared) *run.add_outputs() = output;
  return run;
}

absl::StatusOr<PlainRun> RunPlainly(const v1::CompileRequest& compile,
                                    const v1::CheckRequest& check, CheckSink& sink,
                                    const std::atomic<bool>& cancelled) {
  v1::CheckRequest request = check;
  // Nothing is set up for a dimension that is not varied.
  request.set_vary("none");
  for (const std::string& variable : Collect(&Manifest::launcher_variables))
    request.add_fixed_environment(variable);
  AddNamedOutputs(compile, request);
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                   Session::Start(request, sink, cancelled));
  const LocalRunner& runner = *session->local_runner();
  if (runner.isolation().kind == Isolation::Kind::kSequence) {
    return absl::FailedPreconditionError(
        absl::StrCat("it can have no private view at its own paths: ", runner.isolation().reason));
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, TracedJob(compile, *session));
  PlainRun plain{.start = absl::Now()};
  const RunRequest bare{.job = job, .bare = true};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, session->RunAll({&bare, 1}));
  const RunRecord& run = *runs[0];
  plain.seconds = run.seconds;
  plain.cpu_seconds = run.cpu_seconds;
  plain.temporary_folder = run.trace.temporary_folder;

  const std::string log = ReadFile(run.folder + kLogName).value_or("");
  const std::vector<LookupRecord> records = ParseLookupLog(log);
  const RunSurroundings surroundings{plain.start, compile.umask(), plain.temporary_folder,
                                     runner.scratch(), runner.runtime().folder};
  CompileEffects effects = FindEffects(records, run, surroundings);
  if (!compile.source().empty()) KeepPipelinesOutput(check, effects);
  v1::CompileResult& result = plain.result;
  if (run.exit_code != 0) effects.unrepeatable = absl::StrCat("it was not traced: ", run.Message());
  const int input_used = NumberIn(records, lookup_log::Kind::kInputUsed);
  if (compile.has_standard_input()) {
    result.set_standard_input_used(input_used);
  } else if (input_used != 0 && effects.unrepeatable.empty()) {
    effects.unrepeatable = "it reads standard input";
    result.set_wants_standard_input(true);
  }
  if (!effects.unrepeatable.empty()) {
    result.set_unrepeatable(ValidUtf8(effects.unrepeatable));
    return plain;
  }

  result.set_exit_code(NumberIn(records, lookup_log::Kind::kExitCode));
  AddAssumptions(records, surroundings, result);
  AddVariableUse(records, compile, result);
  const Secrets secrets = compile.source().empty() ? SecretsOfRun(check, records) : Secrets({});
  const ContentKeeper keeper{secrets, runner.scratch(), sink, result};
  RETURN_IF_ERROR(
      keeper.Keep(absl::StrCat(run.folder, "/", kStdoutFile), *result.mutable_standard_output()));
  RETURN_IF_ERROR(
      keeper.Keep(absl::StrCat(run.folder, "/", kStderrFile), *result.mutable_standard_error()));
  RETURN_IF_ERROR(AddArtifacts(compile, run, std::move(effects), keeper, plain));
  return plain;
}

}  // namespace lockstep::engine
