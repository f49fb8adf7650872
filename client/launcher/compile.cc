#include "client/launcher/compile.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/launcher/inputs.h"
#include "client/launcher/sameness.h"
#include "client/transport/upload.h"

namespace lockstep::client {
namespace {

// A header whose name is built by a macro takes two rounds: one to learn of it, one to send it.
constexpr int kMostRounds = 64;

}  // namespace

absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler,
                                                 std::span<const std::string> environment,
                                                 const FactCache& facts) {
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
    const std::vector<const v1::File*> wrong = inputs.FalseAssumptions(result.assumed(), facts);
    if (wrong.empty() &&
        (!request.in_place() || WhyVariablesDiffer(request, result, environment).empty()))
      return result;
    request.add_refused_entries(result.entry());
    if (request.in_place()) continue;
    for (const v1::File* file : wrong) {
      // A cached entry may assume a file that a fresh compile would not look for. So a file that
      // cannot be sent is an error only for a fresh result.
      if (absl::Status corrected = inputs.Correct(*file); result.entry() == 0)
        RETURN_IF_ERROR(corrected);
    }
    const int before = request.inputs_size();
    inputs.FillIn(request);
    // There is nothing new to send. Try once more, since the result may have been made for another
    // client's request.
    if (result.entry() == 0 && request.inputs_size() == before && ++idle_rounds == 2)
      return absl::FailedPreconditionError(
          absl::StrCat(wrong[0]->path(), " differs on the server even after it was sent"));
  }
  return absl::FailedPreconditionError("the compile kept asking for more files");
}

}  // namespace lockstep::client
