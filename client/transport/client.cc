#include "client/transport/client.h"

#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "proto/files.h"

namespace lockstep::client {
namespace {

using Stub = v1::CheckService::Stub;

constexpr absl::Duration kInterruptPollInterval = absl::Milliseconds(20);
// After this, an interrupted client stops waiting for a server that does not answer.
constexpr absl::Duration kCancelDeadline = absl::Seconds(5);
constexpr absl::Duration kLongestOutage = absl::Minutes(2);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(200);

// Cancels the check. Returns whether its stream of events is sure to end.
bool Cancel(const Endpoint& server, int64_t id) {
  const absl::Status status = Client(server).CancelCheck(id);
  return status.ok() || absl::IsNotFound(status);
}

// Reads the stream of events that `open` starts, to its end.
template <typename Open>
absl::StatusOr<v1::Check> Follow(const Endpoint& server, Open open,
                                 absl::FunctionRef<void(const v1::CheckEvent&)> on_event,
                                 const std::atomic<bool>& interrupted, int64_t known_id = 0,
                                 bool cancels = true) {
  const auto context = server.NewCall();
  std::atomic<int64_t> id = known_id;
  absl::Notification ended;
  // A signal handler can only set a flag, and this thread will be blocked on the stream, so a
  // second thread watches the flag.
  std::thread watcher([&] {
    while (!ended.WaitForNotificationWithTimeout(kInterruptPollInterval)) {
      if (!interrupted) continue;
      if (!cancels || id == 0 || !Cancel(server, id)) context->TryCancel();
      return;
    }
  });
  Stub stub(server.channel);
  const auto stream = open(stub, context.get());
  std::optional<v1::Check> result;
  for (v1::CheckEvent event; stream->Read(&event);) {
    if (event.has_started()) id = event.started();
    on_event(event);
    if (event.has_finished()) result = std::move(*event.mutable_finished());
  }
  const grpc::Status status = stream->Finish();
  ended.Notify();
  watcher.join();

  if (result) return *std::move(result);
  if (interrupted) return absl::CancelledError("the check was interrupted");
  RETURN_IF_ERROR(server.ToStatus(status));
  return absl::InternalError(absl::StrCat(server.name, " sent no result"));
}

auto ProgressTo(Client::OnProgress on_progress) {
  return [on_progress](const v1::CheckEvent& event) {
    if (event.has_progress()) on_progress(event.progress());
  };
}

}  // namespace

bool IsPassing(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsResourceExhausted(error) ||
         absl::IsDeadlineExceeded(error);
}

absl::Status WaitOutOutage(absl::FunctionRef<absl::Status()> attempt, const absl::Time& heard,
                           const std::atomic<bool>& interrupted) {
  for (;; absl::SleepFor(kRetryInterval)) {
    absl::Status status = attempt();
    if (!IsOutage(status) || interrupted || absl::Now() - heard > kLongestOutage) return status;
  }
}

absl::StatusOr<v1::Check> Client::RunCheck(const v1::CheckRequest& request, OnProgress on_progress,
                                           const std::atomic<bool>& interrupted) const {
  return Follow(
      server_, [&](Stub& stub, auto* context) { return stub.RunCheck(context, request); },
      ProgressTo(on_progress), interrupted);
}

absl::StatusOr<v1::Check> Client::ExplainCheck(const v1::ExplainCheckRequest& request,
                                               OnProgress on_progress,
                                               const std::atomic<bool>& interrupted) const {
  return Follow(
      server_, [&](Stub& stub, auto* context) { return stub.ExplainCheck(context, request); },
      ProgressTo(on_progress), interrupted);
}

absl::StatusOr<v1::Check> Client::WatchCheck(int64_t id, OnProgress on_progress,
                                             const std::atomic<bool>& interrupted) const {
  return Watch(id, on_progress, interrupted, /*cancels=*/true);
}

absl::StatusOr<v1::Check> Client::ObserveCheck(int64_t id, OnProgress on_progress,
                                               const std::atomic<bool>& stopped) const {
  return Watch(id, on_progress, stopped, /*cancels=*/false);
}

absl::StatusOr<v1::Check> Client::Watch(int64_t id, OnProgress on_progress,
                                        const std::atomic<bool>& interrupted, bool cancels) const {
  v1::WatchCheckRequest request;
  request.set_id(id);
  absl::StatusOr<v1::Check> check;
  absl::Time heard = absl::Now();
  const auto attempt = [&] {
    bool answered = false;
    const auto on_event = [&](const v1::CheckEvent& event) {
      answered = true;
      request.set_after(std::max(request.after(), event.sequence()));
      ProgressTo(on_progress)(event);
    };
    check = Follow(
        server_, [&](Stub& stub, auto* context) { return stub.WatchCheck(context, request); },
        on_event, interrupted, id, cancels);
    if (answered) heard = absl::Now();
    return check.status();
  };
  const absl::Status status = WaitOutOutage(attempt, heard, interrupted);
  if (status.ok() || absl::IsNotFound(status)) return check;
  return absl::Status(
      status.code(),
      absl::StrCat(status.message(), "; the server still has the check: lockstep wait ", id));
}

absl::Status Client::CancelCheck(int64_t id) const {
  v1::CancelCheckRequest request;
  request.set_id(id);
  return server_.Call(&Stub::CancelCheck, request, kCancelDeadline).status();
}

absl::StatusOr<v1::Check> Client::GetCheck(int64_t id) const {
  v1::GetCheckRequest request;
  request.set_id(id);
  return server_.Call(&Stub::GetCheck, request);
}

absl::Status Client::ListChecks(v1::ListChecksRequest request,
                                absl::FunctionRef<absl::Status(const v1::Check&)> visit) const {
  do {
    ASSIGN_OR_RETURN(const v1::ListChecksResponse page, server_.Call(&Stub::ListChecks, request));
    for (const v1::Check& check : page.checks()) RETURN_IF_ERROR(visit(check));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Client::ReadBlob(std::string_view id) const {
  std::string content;
  const std::string ids[] = {std::string(id)};
  RETURN_IF_ERROR(server_.ReadBlobs(ids, [&](std::string_view piece) {
    content += piece;
    return absl::OkStatus();
  }));
  return content;
}

absl::StatusOr<int64_t> Client::ImportCheck(const std::map<std::string, std::string>& parts) const {
  const auto context = server_.NewCall();
  v1::ImportCheckResponse response;
  const auto stream = Stub(server_.channel).ImportCheck(context.get(), &response);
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
  RETURN_IF_ERROR(server_.ToStatus(stream->Finish()));
  return response.id();
}

}  // namespace lockstep::client
