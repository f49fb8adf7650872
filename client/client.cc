#include "client/client.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/address.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/service.grpc.pb.h"

namespace lockstep {
namespace {

constexpr absl::Duration kInterruptPollInterval = absl::Milliseconds(20);
// After this, an interrupted client stops waiting for a server that does not answer.
constexpr std::chrono::seconds kCancelDeadline(5);
constexpr size_t kChunkBytes = size_t{1} << 20;

std::string SocketUri(std::string_view path) {
  std::string uri = "unix:";
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || c == '/') {
      uri += c;
    } else {
      absl::StrAppend(&uri, "%", absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    }
  }
  return uri;
}

}  // namespace

struct Client::Connection {
  std::unique_ptr<v1::CheckService::Stub> stub;
  std::string name;

  absl::Status ToStatus(const grpc::Status& status) const {
    if (status.error_code() == grpc::UNAVAILABLE) {
      return absl::UnavailableError(
          absl::StrCat("no answer from ", name, ": ", status.error_message()));
    }
    return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }

  // Whether the check's stream is now sure to end.
  bool Cancel(int64_t id) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kCancelDeadline);
    v1::CancelCheckRequest request;
    request.set_id(id);
    v1::CancelCheckResponse response;
    const grpc::Status status = stub->CancelCheck(&context, request, &response);
    return status.ok() || status.error_code() == grpc::NOT_FOUND;
  }

  // Reads the stream of events that `open` starts, to its end.
  template <typename Open>
  absl::StatusOr<v1::Check> Follow(Open open,
                                   absl::FunctionRef<void(const v1::Progress&)> on_progress,
                                   const std::atomic<bool>& interrupted) const {
    grpc::ClientContext context;
    std::atomic<int64_t> id = 0;
    absl::Notification ended;
    // A signal handler can only set a flag, and this thread is blocked on the stream.
    std::thread watcher([&] {
      while (!ended.WaitForNotificationWithTimeout(kInterruptPollInterval)) {
        if (!interrupted) continue;
        if (id == 0 || !Cancel(id)) context.TryCancel();
        return;
      }
    });
    const auto stream = open(context);
    std::optional<v1::Check> result;
    for (v1::CheckEvent event; stream->Read(&event);) {
      if (event.has_started()) id = event.started();
      if (event.has_progress()) on_progress(event.progress());
      if (event.has_finished()) result = std::move(*event.mutable_finished());
    }
    const grpc::Status status = stream->Finish();
    ended.Notify();
    watcher.join();

    if (result) return *std::move(result);
    if (interrupted) return absl::CancelledError("the check was interrupted");
    RETURN_IF_ERROR(ToStatus(status));
    return absl::InternalError(absl::StrCat(name, " sent no result"));
  }
};

Client::Client(const std::shared_ptr<grpc::Channel>& channel, std::string name)
    : connection_(new Connection{v1::CheckService::NewStub(channel), std::move(name)}) {}

Client::~Client() = default;

absl::StatusOr<std::unique_ptr<Client>> Client::Dial(std::string_view address) {
  ASSIGN_OR_RETURN(const std::string path, SocketPathOf(address));
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return FileError("reach the server at", address);
  if (!S_ISSOCK(info.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a socket"));
  }
  if (info.st_uid != geteuid() && info.st_uid != 0) {
    return absl::PermissionDeniedError(absl::StrCat("the socket ", path, " is another user's"));
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  return std::make_unique<Client>(
      grpc::CreateCustomChannel(SocketUri(path), grpc::InsecureChannelCredentials(), arguments),
      absl::StrCat("the server at ", address));
}

absl::StatusOr<v1::Check> Client::RunCheck(const v1::CheckRequest& request,
                                           absl::FunctionRef<void(const v1::Progress&)> on_progress,
                                           const std::atomic<bool>& interrupted) {
  return connection_->Follow(
      [&](grpc::ClientContext& context) { return connection_->stub->RunCheck(&context, request); },
      on_progress, interrupted);
}

absl::StatusOr<v1::Check> Client::ExplainCheck(
    const v1::ExplainCheckRequest& request,
    absl::FunctionRef<void(const v1::Progress&)> on_progress,
    const std::atomic<bool>& interrupted) {
  return connection_->Follow(
      [&](grpc::ClientContext& context) {
        return connection_->stub->ExplainCheck(&context, request);
      },
      on_progress, interrupted);
}

absl::StatusOr<v1::Check> Client::GetCheck(int64_t id) {
  grpc::ClientContext context;
  v1::GetCheckRequest request;
  request.set_id(id);
  v1::Check check;
  RETURN_IF_ERROR(connection_->ToStatus(connection_->stub->GetCheck(&context, request, &check)));
  return check;
}

absl::Status Client::ListChecks(absl::FunctionRef<absl::Status(const v1::Check&)> visit) {
  v1::ListChecksRequest request;
  do {
    grpc::ClientContext context;
    v1::ListChecksResponse page;
    RETURN_IF_ERROR(connection_->ToStatus(connection_->stub->ListChecks(&context, request, &page)));
    for (const v1::Check& check : page.checks()) RETURN_IF_ERROR(visit(check));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Client::ReadBlob(std::string_view id) {
  grpc::ClientContext context;
  v1::ReadBlobRequest request;
  request.set_id(id);
  const auto stream = connection_->stub->ReadBlob(&context, request);
  std::string content;
  for (v1::BlobChunk chunk; stream->Read(&chunk);) content += chunk.data();
  RETURN_IF_ERROR(connection_->ToStatus(stream->Finish()));
  return content;
}

absl::StatusOr<v1::Comparison> Client::CompareChecks(const v1::CompareChecksRequest& request) {
  grpc::ClientContext context;
  v1::Comparison comparison;
  RETURN_IF_ERROR(
      connection_->ToStatus(connection_->stub->CompareChecks(&context, request, &comparison)));
  return comparison;
}

absl::StatusOr<int64_t> Client::ImportCheck(const std::map<std::string, std::string>& parts) {
  grpc::ClientContext context;
  v1::ImportCheckResponse response;
  const auto stream = connection_->stub->ImportCheck(&context, &response);
  bool accepted = true;
  for (const auto& [blob, content] : parts) {
    v1::ImportChunk chunk;
    chunk.set_blob(blob);
    for (size_t at = 0; at < content.size() && accepted; at += kChunkBytes) {
      chunk.set_data(content.substr(at, kChunkBytes));
      accepted = stream->Write(chunk);
    }
  }
  stream->WritesDone();
  RETURN_IF_ERROR(connection_->ToStatus(stream->Finish()));
  return response.id();
}

}  // namespace lockstep
