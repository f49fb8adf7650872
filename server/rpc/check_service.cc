#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/engine.h"
#include "proto/messages.h"
#include "server/rpc/services.h"
#include "server/store/blob_writer.h"
#include "server/store/compile_tables.h"
#include "server/store/import.h"
#include "server/store/listing.h"
#include "server/store/trees.h"

namespace lockstep::server {
namespace {

using grpc::ServerContext;
using grpc::ServerReader;
using grpc::ServerWriter;
using Events = ServerWriter<v1::CheckEvent>;

constexpr auto kRead = v1::Token::READ;
constexpr auto kSubmit = v1::Token::SUBMIT;
constexpr auto kWorker = v1::Token::WORKER;

auto SenderTo(const ServerContext* context, Events* writer) {
  return [=](const v1::CheckEvent* event) {
    return event != nullptr ? writer->Write(*event) : !context->IsCancelled();
  };
}

absl::Status NotYours(int64_t id) {
  return absl::PermissionDeniedError(absl::StrCat("check ", id, " belongs to another submitter"));
}

class CheckService final : public v1::CheckService::Service {
 public:
  CheckService(Hub& hub, Gate gate) : hub_(hub), store_(*hub.store), gate_(gate) {}

  grpc::Status RunCheck(ServerContext* context, const v1::CheckRequest* request,
                        Events* writer) override {
    if (request->tree().empty()) {
      return gate_.Serve(context, {}, [&](const Caller&) {
        return hub_.local_checks.Run(*request, SenderTo(context, writer));
      });
    }
    return gate_.Serve(context, {kSubmit}, [&](const Caller& caller) -> absl::Status {
      v1::SubmitCheckRequest submission;
      *submission.mutable_request() = *request;
      RETURN_IF_ERROR(CanWork());
      ASSIGN_OR_RETURN(const int64_t id, hub_.submissions.Submit(submission, caller.name));
      return Watch(id, 0, *context, *writer);
    });
  }

  grpc::Status SubmitCheck(ServerContext* context, const v1::SubmitCheckRequest* request,
                           v1::CheckId* response) override {
    return gate_.Serve(context, {kSubmit}, [&](const Caller& caller) -> absl::Status {
      RETURN_IF_ERROR(CanWork());
      ASSIGN_OR_RETURN(const int64_t id, hub_.submissions.Submit(*request, caller.name));
      response->set_id(id);
      return absl::OkStatus();
    });
  }

  grpc::Status WatchCheck(ServerContext* context, const v1::WatchCheckRequest* request,
                          Events* writer) override {
    return gate_.Serve(context, {kRead}, [&](const Caller&) -> absl::Status {
      ASSIGN_OR_RETURN(const v1::Check check, store_.Get(request->id()));
      return Watch(check.id(), request->after(), *context, *writer);
    });
  }

  grpc::Status ExplainCheck(ServerContext* context, const v1::ExplainCheckRequest* request,
                            Events* writer) override {
    return gate_.Serve(context, {kSubmit}, [&](const Caller& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const v1::Check check, store_.Get(request->id()));
      const bool is_remote = !check.request().tree().empty();
      if (!caller.MayControl(check) || (!is_remote && !check.imported() && !caller.name.empty()))
        return NotYours(check.id());
      Queue::Place place;
      if (is_remote) {
        RETURN_IF_ERROR(CanWork());
        ASSIGN_OR_RETURN(place, hub_.queue.Admit());
      }
      v1::ExplainCheckRequest exact = *request;
      exact.set_id(check.id());
      return hub_.local_checks.Explain(exact, SenderTo(context, writer));
    });
  }

  grpc::Status CancelCheck(ServerContext* context, const v1::CancelCheckRequest* request,
                           v1::CancelCheckResponse* /*response*/) override {
    return gate_.Serve(context, {kSubmit}, [&](const Caller& caller) -> absl::Status {
      ASSIGN_OR_RETURN(const v1::Check check, store_.Get(request->id()));
      if (!caller.MayControl(check)) return NotYours(check.id());
      if (hub_.submissions.Cancel(request->id()) || hub_.local_checks.Cancel(request->id()))
        return absl::OkStatus();
      return absl::NotFoundError(absl::StrCat("check ", request->id(), " is not running here"));
    });
  }

  grpc::Status Compile(ServerContext* context, const v1::CompileRequest* request,
                       v1::CompileResult* response) override {
    const auto compile = [&](const Caller& caller) -> absl::Status {
      if (!request->in_place() && !request->skipped()) RETURN_IF_ERROR(CanWork());
      return Answer(
          hub_.compiles.Compile(*request, caller.name, [&] { return context->IsCancelled(); }),
          response);
    };
    return request->in_place() ? gate_.Serve(context, {}, compile)
                               : gate_.Serve(context, {kSubmit}, compile);
  }

  grpc::Status GetCoverage(ServerContext* context, const v1::GetCoverageRequest* request,
                           v1::Coverage* response) override {
    return gate_.Serve(context, {kRead}, [&](const Caller& caller) {
      return store_.Read([&](Database& database) {
        return Answer(ReadCoverage(database, caller.name, *request), response);
      });
    });
  }

  grpc::Status GetCheck(ServerContext* context, const v1::GetCheckRequest* request,
                        v1::Check* response) override {
    return gate_.Serve(context, {kRead},
                       [&](const Caller&) { return Answer(store_.Get(request->id()), response); });
  }

  grpc::Status ListChecks(ServerContext* context, const v1::ListChecksRequest* request,
                          v1::ListChecksResponse* response) override {
    return gate_.Serve(context, {kRead}, [&](const Caller&) {
      return Answer(lockstep::server::ListChecks(store_, *request), response);
    });
  }

  grpc::Status CompareChecks(ServerContext* context, const v1::CompareChecksRequest* request,
                             v1::Comparison* response) override {
    return gate_.Serve(context, {kRead}, [&](const Caller&) -> absl::Status {
      ASSIGN_OR_RETURN(const v1::Check first, store_.Get(request->first()));
      ASSIGN_OR_RETURN(const v1::Check second, store_.Get(request->second()));
      const auto read_blob = [&](const std::string& id) { return store_.ReadWholeBlob(id); };
      return Answer(engine::CompareChecks(first, second, request->ulp(), read_blob), response);
    });
  }

  grpc::Status ImportCheck(ServerContext* context, ServerReader<v1::ImportChunk>* reader,
                           v1::ImportCheckResponse* response) override {
    return gate_.Serve(context, {kSubmit}, [&](const Caller& caller) -> absl::Status {
      Import import;
      for (v1::ImportChunk chunk; reader->Read(&chunk);)
        RETURN_IF_ERROR(import.Add(chunk.blob(), chunk.data()));
      if (context->IsCancelled()) return absl::CancelledError("the client went away");
      ASSIGN_OR_RETURN(const int64_t id, import.StoreIn(store_, caller.name));
      response->set_id(id);
      return absl::OkStatus();
    });
  }

  grpc::Status ReadBlob(ServerContext* context, const v1::ReadBlobRequest* request,
                        ServerWriter<v1::BlobChunk>* writer) override {
    return gate_.Serve(context, {kRead}, [&](const Caller&) {
      return store_.ReadBlob(request->id(), [&](std::string data) {
        v1::BlobChunk chunk;
        chunk.set_data(std::move(data));
        return writer->Write(chunk);
      });
    });
  }

  grpc::Status ReadBlobs(ServerContext* context, const v1::BlobIds* request,
                         ServerWriter<v1::BlobPiece>* writer) override {
    return gate_.Serve(context, {kRead, kWorker}, [&](const Caller&) -> absl::Status {
      for (const std::string& id : request->ids()) {
        v1::BlobPiece piece;
        piece.set_blob(id);
        RETURN_IF_ERROR(store_.ReadBlob(id, [&](std::string data) {
          piece.set_data(std::move(data));
          return writer->Write(piece);
        }));
        if (piece.data().empty()) writer->Write(piece);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status GetTreeLimits(ServerContext* context, const v1::Empty* /*request*/,
                             v1::TreeLimits* response) override {
    return gate_.Serve(context, {kSubmit}, [&](const Caller&) {
      response->set_bytes(hub_.config.output);
      response->set_files(kMostFiles);
      return absl::OkStatus();
    });
  }

  grpc::Status FindMissingBlobs(ServerContext* context, const v1::BlobIds* request,
                                v1::BlobIds* response) override {
    return gate_.Serve(context, {kSubmit, kWorker}, [&](const Caller&) -> absl::Status {
      ASSIGN_OR_RETURN(
          const std::vector<std::string> missing,
          store_.ClaimBlobs(std::vector(request->ids().begin(), request->ids().end())));
      response->mutable_ids()->Assign(missing.begin(), missing.end());
      return absl::OkStatus();
    });
  }

  grpc::Status WriteBlobs(ServerContext* context, ServerReader<v1::BlobPiece>* reader,
                          v1::Empty* /*response*/) override {
    return gate_.Serve(context, {kSubmit, kWorker}, [&](const Caller& caller) {
      return Receive(*reader, caller.role == kSubmit ? kChunkBytes : kLargestExport);
    });
  }

 private:
  absl::Status CanWork() {
    if (hub_.cannot_work.empty() || hub_.dispatcher.ExpectsWorkers()) return absl::OkStatus();
    return absl::FailedPreconditionError(hub_.cannot_work);
  }

  absl::Status Watch(int64_t id, int64_t after, const ServerContext& context, Events& writer) {
    v1::CheckEvent event;
    event.set_started(id);
    writer.Write(event);
    for (bool ended = false; !ended;) {
      // Ask this before reading the events: if the check has ended, no event can follow them.
      ASSIGN_OR_RETURN(ended, store_.HasEnded(id));
      if (!ended && (context.IsCancelled() || hub_.stopping))
        return absl::UnavailableError("the server is stopping");
      ASSIGN_OR_RETURN(const std::vector<v1::CheckEvent> events,
                       hub_.submissions.Events(id, after));
      for (const v1::CheckEvent& each : events) writer.Write(each);
      if (!events.empty()) after = events.back().sequence();
    }
    RETURN_IF_ERROR(Answer(store_.Get(id), event.mutable_finished()));
    writer.Write(event);
    return absl::OkStatus();
  }

  absl::Status Receive(ServerReader<v1::BlobPiece>& reader, uint64_t largest) {
    BlobWriter blobs(store_);
    v1::BlobPiece whole;
    const auto keep = [&]() -> absl::Status {
      if (whole.blob().empty() && whole.data().empty()) return absl::OkStatus();
      if (BlobId(whole.data()) != whole.blob())
        return absl::InvalidArgumentError(
            absl::StrCat("blob ", whole.blob(), " has other content than its id says"));
      return blobs.Keep(whole.data()).status();
    };
    for (v1::BlobPiece piece; reader.Read(&piece);) {
      if (piece.blob() != whole.blob()) {
        RETURN_IF_ERROR(keep());
        whole.Swap(&piece);
      } else {
        whole.mutable_data()->append(piece.data());
      }
      if (whole.data().size() > largest)
        return absl::InvalidArgumentError(
            absl::StrCat("a blob can take at most ", largest >> 20, " MiB"));
    }
    // Keep the blobs that arrived complete, so that an interrupted upload need not start over.
    absl::Status status = keep();
    status.Update(blobs.Flush());
    return status;
  }

  Hub& hub_;
  Store& store_;
  const Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewCheckService(Hub& hub, Gate gate) {
  return std::make_unique<CheckService>(hub, gate);
}

}  // namespace lockstep::server
