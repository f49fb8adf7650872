#include "client/actions/check.h"

#include <filesystem>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/actions/input.h"
#include "client/report/progress_display.h"
#include "client/report/saved_outputs.h"
#include "client/report/wording.h"
#include "client/transport/git.h"
#include "client/transport/tree.h"
#include "client/transport/upload.h"
#include "client/transport/variables.h"
#include "proto/masking.h"
#include "proto/messages.h"

namespace lockstep::client {

absl::StatusOr<int64_t> SubmitCheck(const CheckOptions& options, const ActionContext& context) {
  context.on_handover();
  const Caller& caller = context.caller;
  const Endpoint& server = context.client->server();
  v1::CheckRequest request = options.request;
  // Only a worker can tell whether the programs that the command needs are installed.
  if (const absl::Status refusal = context.validate(request); !absl::IsNotFound(refusal))
    RETURN_IF_ERROR(refusal);
  std::error_code error;
  request.set_directory(std::filesystem::canonical(request.directory(), error).string());
  request.set_root(request.root().empty()
                       ? CheckoutAround(request.directory())
                       : std::filesystem::canonical(request.root(), error).string());
  if (error || request.root() == "/" || !IsWithin(request.directory(), request.root()))
    return absl::InvalidArgumentError(
        "the tree to upload must contain the working directory, and must not be /: see --root");
  KeepTravellingVariables(options.variables, request);
  CompleteOrigin(request.directory(), caller.environment, *request.mutable_origin());
  ASSIGN_OR_RETURN(const Tree tree,
                   ReadTree(server, request.root(), request.directory(), options.inputs,
                            caller.environment, context.interrupted));
  for (const std::string& warning : tree.warnings)
    caller.err << "lockstep: warning: " + OneLine(warning) + "\n";
  return Submit(server, std::move(request), tree.files, context.interrupted);
}

absl::StatusOr<v1::Check> PerformCheck(const CheckOptions& options, const ActionContext& context) {
  const auto perform = [&](const v1::CheckRequest& request) -> absl::StatusOr<v1::Check> {
    CheckOptions attempt = options;
    attempt.request = request;
    if (context.is_remote) {
      ASSIGN_OR_RETURN(const int64_t id, SubmitCheck(attempt, context));
      return context.client->WatchCheck(id, ProgressShower(context.caller), context.interrupted);
    }
    CompleteOrigin(request.directory(), context.caller.environment,
                   *attempt.request.mutable_origin());
    return context.client->RunCheck(attempt.request, ProgressShower(context.caller),
                                    context.interrupted);
  };
  return PerformWithInput(options.request, context, perform);
}

std::function<void(const v1::Progress&)> ProgressShower(const Caller& caller,
                                                        std::string activity) {
  return [display = std::make_shared<ProgressDisplay>(caller.err, caller.terminal_columns,
                                                      std::move(activity)),
          start = absl::Now()](const v1::Progress& progress) {
    display->Show(progress, absl::Now() - start);
  };
}

absl::StatusOr<int64_t> CopyCheck(const v1::Check& check, const Client& from, const Client& to) {
  std::map<std::string, std::string> parts = {{"", check.SerializeAsString()}};
  for (const std::string& id : BlobsOf(check)) {
    ASSIGN_OR_RETURN(parts[id], from.ReadBlob(id));
  }
  absl::StatusOr<int64_t> id = to.ImportCheck(parts);
  if (id.ok()) return id;
  return absl::Status(
      id.status().code(),
      absl::StrCat("check ", check.id(), " is stored only here: ", id.status().message()));
}

absl::Status SaveUnmaskedOutputs(v1::Check check, const Client& client,
                                 const CheckOptions& options) {
  const Secrets secrets = SecretsOf(options.request);
  RestoreSecrets(secrets, check).IgnoreError();
  const auto read = [&](const v1::Output& output) -> absl::StatusOr<std::string> {
    const auto is_real = [&](const std::string& content) {
      return engine::OutputDigest(content) == output.digest();
    };
    ASSIGN_OR_RETURN(std::string content, client.ReadBlob(output.blob()));
    if (!is_real(content)) content = secrets.RestoreFile(std::move(content));
    if (is_real(content)) return content;
    return absl::DataLossError(
        absl::StrCat("cannot save ", output.path(), ": it holds a secret that is not set here"));
  };
  return SaveOutputs(check, read, options.save);
}

v1::Check RefusedCheck(const v1::CheckRequest& request, const absl::Status& reason) {
  v1::Check check;
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason.message()));
  for (const std::string& word : request.command()) check.add_command(ValidUtf8(word));
  check.set_directory(ValidUtf8(request.directory()));
  check.set_suite(request.suite());
  PrepareForStorage(request, check);
  return check;
}

}  // namespace lockstep::client
