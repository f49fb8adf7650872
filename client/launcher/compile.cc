#include "client/launcher/compile.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/launcher/inputs.h"
#include "client/launcher/sameness.h"
#include "client/transport/upload.h"

namespace lockstep::client {
namespace {

// Each header whose name a macro puts together takes two: one to learn of it, one to send it.
constexpr int kMostRounds = 64;

}  // namespace

absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler,
                                                 std::span<const std::string> environment) {
  CompileInputs inputs(request, compiler);
  const std::atomic<bool> never = false;
  int idle_rounds = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    inputs.FillIn(request);
    ASSIGN_OR_RETURN(v1::CompileResult result,
                     server.Call(&v1::CheckService::Stub::Compile, request));
    if (!result.missing_blobs().empty()) {
      RETURN_IF_ERROR(SendChunks(
          server, request.inputs(),
          std::vector(result.missing_blobs().begin(), result.missing_blobs().end()), never));
      continue;
    }
    if (!result.unrepeatable().empty()) return result;
    // A fresh compile on this machine saw this machine's files, so they need no validation.
    if (request.in_place() && result.entry() == 0) return result;
    if (result.incomplete()) return absl::FailedPreconditionError(result.uncacheable());
    const std::vector<const v1::File*> wrong = inputs.Refute(result.assumed());
    if (wrong.empty() &&
        (!request.in_place() || WhyVariablesDiffer(request, result, environment).empty()))
      return result;
    request.add_refused_entries(result.entry());
    if (request.in_place()) continue;
    for (const v1::File* file : wrong) {
      // An old entry may be wrong about a file that a new compile does not look for.
      if (absl::Status corrected = inputs.Correct(*file); result.entry() == 0)
        RETURN_IF_ERROR(corrected);
    }
    const int before = request.inputs_size();
    inputs.FillIn(request);
    // One more try, since the result may have been another client's.
    if (result.entry() == 0 && request.inputs_size() == before && ++idle_rounds == 2)
      return absl::FailedPreconditionError(
          absl::StrCat(wrong[0]->path(), " cannot be sent as it is here"));
  }
  return absl::FailedPreconditionError("it kept finding more files to read");
}

}  // namespace lockstep::client
