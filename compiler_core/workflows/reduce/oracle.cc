#include "compiler_core/workflows/reduce/oracle.h"

#include <filesystem>

#include "base/status_macros.h"
#include "catalog/catalog.h"

namespace lockstep::engine {

absl::Status FindingDoesNotShow() {
  return absl::FailedPreconditionError(
      "the finding does not show here, so there is nothing to keep: try 'lockstep replay'");
}

absl::StatusOr<StandIns> StandInsFor(const Candidate& candidate, Session& session,
                                     const ReduceRequest& request) {
  namespace fs = std::filesystem;
  if (request.input.empty()) return StandIns();
  const std::string copy = session.local_runner()->scratch() + "/candidate";
  RemoveTree(copy);
  RETURN_IF_ERROR(WriteFile(copy, candidate.content));
  std::error_code error;
  fs::permissions(copy, fs::status(request.input, error).permissions(), error);
  // The copy keeps the input's time only if that is the cause. A new time makes a build redo its
  // work.
  if (request.finding.cause() == v1::Finding::FILE_TIME)
    fs::last_write_time(copy, fs::last_write_time(request.input, error), error);
  return StandIns{{request.input, copy}};
}

absl::StatusOr<std::shared_ptr<const Job>> JobFor(const Candidate& candidate, Session& session,
                                                  const ReduceRequest& request) {
  const v1::Finding& wanted = request.finding;
  auto job = std::make_shared<Job>(*session.setup().job);
  job->command = candidate.command;
  if (!wanted.tests().empty() && !wanted.tests(0).empty() &&
      wanted.cause() != v1::Finding::COMPILE_ORDER)
    job->directives.only_tests = {wanted.tests(0)};
  if (wanted.kind() != v1::Finding::OUTPUT_DIFFERS) {
    for (const auto& [name, value] : ParseVariables(Collect(&Manifest::reducing_variables)))
      job->set[name] = value;
  }
  ASSIGN_OR_RETURN(job->inputs, StandInsFor(candidate, session, request));
  return job;
}

}  // namespace lockstep::engine
