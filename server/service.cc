#include "server/service.h"

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/compare/checks.h"
#include "server/import.h"

namespace lockstep {
namespace {

constexpr uint32_t kDefaultPageSize = 100;
constexpr uint32_t kLargestPageSize = 1000;
constexpr size_t kPageBytes = size_t{1} << 20;
// A status travels in metadata, of which clients accept 8 KiB, with each byte taking up to three.
constexpr size_t kLongestStatusMessage = 2000;
// gRPC's synchronous API does not say when a client goes away; it has to be asked.
constexpr absl::Duration kClientPollInterval = absl::Milliseconds(50);
constexpr std::string_view kStopped = "the server was stopped";

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(status.message()).substr(0, kLongestStatusMessage)};
}

void StreamEvents(RunningCheck& check, const grpc::ServerContext& context,
                  grpc::ServerWriter<v1::CheckEvent>& writer) {
  v1::CheckEvent event;
  event.set_started(check.id());
  bool connected = writer.Write(event);
  while (connected && !context.IsCancelled()) {
    RunningCheck::Update update = check.NextUpdate(kClientPollInterval);
    if (update.progress) {
      *event.mutable_progress() = *std::move(update.progress);
      connected = writer.Write(event);
    }
    if (update.finished) {
      *event.mutable_finished() = check.Wait();
      writer.Write(event);
      return;
    }
  }
  check.Cancel("the client went away");
}

}  // namespace

void CheckService::Stop() {
  std::map<int64_t, std::shared_ptr<RunningCheck>> running;
  {
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    running = running_;
  }
  for (const auto& [id, check] : running) check->Cancel(kStopped);
  for (const auto& [id, check] : running) check->Wait();
}

template <typename Request>
grpc::Status CheckService::Perform(const Request& request, const grpc::ServerContext& context,
                                   grpc::ServerWriter<v1::CheckEvent>& writer) {
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) return {grpc::UNAVAILABLE, "the server is stopping"};
  }
  absl::StatusOr<std::unique_ptr<RunningCheck>> started =
      RunningCheck::Start(engine_, store_, request);
  if (!started.ok()) return ToGrpc(started.status());
  const std::shared_ptr<RunningCheck> check = *std::move(started);
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) check->Cancel(kStopped);
    running_[check->id()] = check;
  }
  StreamEvents(*check, context, writer);
  check->Wait();
  const absl::MutexLock lock(mutex_);
  // The check may already be running again, to be explained.
  std::erase_if(running_, [&](const auto& entry) { return entry.second == check; });
  return grpc::Status::OK;
}

grpc::Status CheckService::RunCheck(grpc::ServerContext* context, const v1::CheckRequest* request,
                                    grpc::ServerWriter<v1::CheckEvent>* writer) {
  return Perform(*request, *context, *writer);
}

grpc::Status CheckService::ExplainCheck(grpc::ServerContext* context,
                                        const v1::ExplainCheckRequest* request,
                                        grpc::ServerWriter<v1::CheckEvent>* writer) {
  return Perform(*request, *context, *writer);
}

grpc::Status CheckService::CancelCheck(grpc::ServerContext* /*context*/,
                                       const v1::CancelCheckRequest* request,
                                       v1::CancelCheckResponse* /*response*/) {
  const absl::MutexLock lock(mutex_);
  const auto found = running_.find(request->id());
  if (found == running_.end()) {
    return {grpc::NOT_FOUND, absl::StrCat("check ", request->id(), " is not running here")};
  }
  found->second->Cancel("the check was interrupted");
  return grpc::Status::OK;
}

grpc::Status CheckService::GetCheck(grpc::ServerContext* /*context*/,
                                    const v1::GetCheckRequest* request, v1::Check* response) {
  absl::StatusOr<v1::Check> check = store_.Get(request->id());
  if (!check.ok()) return ToGrpc(check.status());
  *response = *std::move(check);
  return grpc::Status::OK;
}

grpc::Status CheckService::ListChecks(grpc::ServerContext* /*context*/,
                                      const v1::ListChecksRequest* request,
                                      v1::ListChecksResponse* response) {
  // A token is the id that its page starts with.
  int64_t last = std::numeric_limits<int64_t>::max();
  if (!request->page_token().empty() && !absl::SimpleAtoi(request->page_token(), &last)) {
    return {grpc::INVALID_ARGUMENT, "the page token did not come from ListChecks"};
  }
  const uint32_t size = request->page_size() == 0
                            ? kDefaultPageSize
                            : std::min(request->page_size(), kLargestPageSize);
  absl::StatusOr<std::vector<v1::Check>> checks = store_.List(last, size + 1);
  if (!checks.ok()) return ToGrpc(checks.status());
  size_t bytes = 0;
  for (v1::Check& check : *checks) {
    if (std::cmp_equal(response->checks_size(), size) || bytes >= kPageBytes) {
      response->set_next_page_token(absl::StrCat(check.id()));
      break;
    }
    bytes += check.ByteSizeLong();
    *response->add_checks() = std::move(check);
  }
  return grpc::Status::OK;
}

grpc::Status CheckService::ReadBlob(grpc::ServerContext* /*context*/,
                                    const v1::ReadBlobRequest* request,
                                    grpc::ServerWriter<v1::BlobChunk>* writer) {
  return ToGrpc(store_.ReadBlob(request->id(), [&](std::string data) {
    v1::BlobChunk chunk;
    chunk.set_data(std::move(data));
    return writer->Write(chunk);
  }));
}

grpc::Status CheckService::CompareChecks(grpc::ServerContext* /*context*/,
                                         const v1::CompareChecksRequest* request,
                                         v1::Comparison* response) {
  const auto read_blob = [&](const std::string& id) -> absl::StatusOr<std::string> {
    std::string content;
    RETURN_IF_ERROR(store_.ReadBlob(id, [&](const std::string& chunk) {
      content += chunk;
      return true;
    }));
    return content;
  };
  return ToGrpc([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Check first, store_.Get(request->first()));
    ASSIGN_OR_RETURN(const v1::Check second, store_.Get(request->second()));
    ASSIGN_OR_RETURN(*response, lockstep::CompareChecks(first, second, request->ulp(), read_blob));
    return absl::OkStatus();
  }());
}

grpc::Status CheckService::ImportCheck(grpc::ServerContext* context,
                                       grpc::ServerReader<v1::ImportChunk>* reader,
                                       v1::ImportCheckResponse* response) {
  return ToGrpc([&]() -> absl::Status {
    Import import;
    for (v1::ImportChunk chunk; reader->Read(&chunk);)
      RETURN_IF_ERROR(import.Add(chunk.blob(), chunk.data()));
    if (context->IsCancelled()) return absl::CancelledError("the client went away");
    ASSIGN_OR_RETURN(const int64_t id, import.StoreIn(store_));
    response->set_id(id);
    return absl::OkStatus();
  }());
}

}  // namespace lockstep
