#include "client/transport/upload.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::client {
namespace {

// Returns the tree as if it lay at `to` instead of `from`.
FileList Moved(const FileList& tree, const std::string& from, const std::string& to) {
  FileList moved;
  for (size_t end = 0; end != std::string::npos;) {
    end = to.find('/', end + 1);
    v1::File& folder = *moved.Add();
    folder.set_path(to.substr(0, end));
    folder.set_kind(v1::File::FOLDER);
  }
  for (v1::File file : tree) {
    if (file.path() == from || !IsWithin(file.path(), from)) continue;
    file.set_path(to + file.path().substr(from.size()));
    if (file.target().starts_with('/')) file.set_target(to + file.target().substr(from.size()));
    *moved.Add() = std::move(file);
  }
  return moved;
}

absl::Status SendTree(const Endpoint& server, const FileList& tree,
                      const std::vector<std::string>& pieces,
                      const std::atomic<bool>& interrupted) {
  std::vector<std::string> ids;
  std::ranges::transform(pieces, std::back_inserter(ids), BlobId);
  for (const v1::File& file : tree)
    ids.insert(ids.end(), file.chunks().begin(), file.chunks().end());
  ASSIGN_OR_RETURN(const std::vector<std::string> missing, server.FindMissingBlobs(ids));
  if (missing.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(SendChunks(server, tree, missing, interrupted));
  return server.WriteBlobs([&](Endpoint::BlobSink sink) -> absl::Status {
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (std::ranges::count(missing, ids[i]) != 0) RETURN_IF_ERROR(sink(pieces[i]));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status SendChunks(const Endpoint& server, const FileList& files,
                        std::span<const std::string> missing,
                        const std::atomic<bool>& interrupted) {
  absl::flat_hash_set<std::string_view> wanted(missing.begin(), missing.end());
  return server.WriteBlobs([&](Endpoint::BlobSink sink) -> absl::Status {
    for (const v1::File& file : files) {
      if (file.kind() != v1::File::REGULAR ||
          std::ranges::none_of(file.chunks(),
                               [&](const std::string& id) { return wanted.contains(id); }))
        continue;
      absl::Status changed =
          absl::FailedPreconditionError(absl::StrCat(file.path(), " changed while it was sent"));
      int index = 0;
      RETURN_IF_ERROR(ReadChunks(file.path(), [&](std::string_view chunk) {
        if (interrupted) return absl::CancelledError("the upload was interrupted");
        if (index == file.chunks_size()) return absl::OkStatus();
        const std::string& id = file.chunks(index++);
        if (wanted.erase(id) == 0) return absl::OkStatus();
        return BlobId(chunk) == id ? sink(chunk) : changed;
      }));
      if (index < file.chunks_size()) return changed;
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<int64_t> Submit(const Endpoint& server, v1::CheckRequest request,
                               const FileList& tree, const std::atomic<bool>& interrupted,
                               const SubmitOptions& options) {
  const std::vector<std::string> pieces =
      options.folder.empty() ? TreePieces(tree)
                             : TreePieces(Moved(tree, options.folder, request.root()));
  for (const std::string& piece : pieces) request.add_tree(BlobId(piece));
  v1::SubmitCheckRequest submission;
  *submission.mutable_request() = std::move(request);
  submission.set_retry_key(options.retry_key.empty() ? RandomHex(16) : options.retry_key);

  int64_t id = 0;
  const auto attempt = [&]() -> absl::Status {
    RETURN_IF_ERROR(SendTree(server, tree, pieces, interrupted));
    ASSIGN_OR_RETURN(const v1::CheckId accepted,
                     server.Call(&v1::CheckService::Stub::SubmitCheck, submission));
    id = accepted.id();
    return absl::OkStatus();
  };
  // A first call without retries, so that a server that was never reachable is not waited for.
  RETURN_IF_ERROR(server.Call(&v1::CheckService::Stub::FindMissingBlobs, v1::BlobIds()).status());
  absl::Status status = WaitOutOutage(attempt, absl::Now(), interrupted);
  // NOT_FOUND means that the server collected the uploaded blobs as garbage before the request
  // came.
  if (absl::IsNotFound(status)) status = WaitOutOutage(attempt, absl::Now(), interrupted);
  RETURN_IF_ERROR(status);
  return id;
}

}  // namespace lockstep::client
