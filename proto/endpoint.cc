#include "proto/endpoint.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "proto/files.h"

namespace lockstep {
namespace {

constexpr size_t kIdsInCall = 20'000;

absl::Status InBatches(std::span<const std::string> ids,
                       absl::FunctionRef<absl::Status(const v1::BlobIds&)> call) {
  for (size_t at = 0; at < ids.size(); at += kIdsInCall) {
    const std::span part = ids.subspan(at, std::min(kIdsInCall, ids.size() - at));
    v1::BlobIds batch;
    batch.mutable_ids()->Assign(part.begin(), part.end());
    RETURN_IF_ERROR(call(batch));
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<grpc::ClientContext> Endpoint::NewCall(absl::Duration timeout) const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!token.empty()) context->AddMetadata("authorization", "Bearer " + token);
  if (timeout != absl::InfiniteDuration())
    context->set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  return context;
}

absl::Status Endpoint::ToStatus(const grpc::Status& status) const {
  // gRPC gives CANCELLED for a call that a stopping server cut short.
  if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::DEADLINE_EXCEEDED ||
      status.error_code() == grpc::CANCELLED)
    return absl::UnavailableError(
        absl::StrCat("no answer from ", name, ": ", status.error_message()));
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::StatusOr<std::vector<std::string>> Endpoint::FindMissingBlobs(
    std::span<const std::string> ids) const {
  std::vector<std::string> missing;
  RETURN_IF_ERROR(InBatches(ids, [&](const v1::BlobIds& batch) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::BlobIds answer,
                     Call(&v1::CheckService::Stub::FindMissingBlobs, batch));
    missing.insert(missing.end(), answer.ids().begin(), answer.ids().end());
    return absl::OkStatus();
  }));
  return missing;
}

absl::Status Endpoint::WriteBlobs(absl::FunctionRef<absl::Status(BlobSink)> produce) const {
  const auto context = NewCall();
  v1::Empty response;
  const auto stream = v1::CheckService::Stub(channel).WriteBlobs(context.get(), &response);
  v1::BlobPiece piece;
  absl::Status produced = produce([&](std::string_view content) {
    // Skip a blob that repeats the previous one. The server would take the two for pieces of one
    // blob.
    const std::string id = BlobId(content);
    if (id == piece.blob()) return absl::OkStatus();
    piece.set_blob(id);
    size_t at = 0;
    do {
      piece.set_data(content.substr(at, kChunkBytes));
      if (!stream->Write(piece)) return absl::UnavailableError("the upload was cut short");
    } while ((at += kChunkBytes) < content.size());
    return absl::OkStatus();
  });
  stream->WritesDone();
  RETURN_IF_ERROR(ToStatus(stream->Finish()));
  return produced;
}

absl::Status Endpoint::ReadBlobs(std::span<const std::string> ids, BlobSink consume) const {
  return InBatches(ids, [&](const v1::BlobIds& batch) {
    const auto context = NewCall();
    const auto stream = v1::CheckService::Stub(channel).ReadBlobs(context.get(), batch);
    absl::Status consumed;
    for (v1::BlobPiece piece; consumed.ok() && stream->Read(&piece);)
      consumed = consume(piece.data());
    if (!consumed.ok()) context->TryCancel();
    consumed.Update(ToStatus(stream->Finish()));
    return consumed;
  });
}

bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status);
}

}  // namespace lockstep
