#include "absl/strings/str_cat.h"
#include "server/rpc/services.h"

namespace lockstep::server {
namespace {

class WorkerService final : public v1::WorkerService::Service {
 public:
  WorkerService(Hub& hub, Gate gate) : hub_(hub), gate_(gate) {}

  grpc::Status TakeTask(grpc::ServerContext* context, const v1::LeaseRequest* request,
                        v1::Lease* response) override {
    return gate_.Serve(context, {v1::Token::WORKER}, [&](const Caller& caller) {
      v1::LeaseRequest named = *request;
      v1::Worker& worker = *named.mutable_worker();
      worker.set_token(caller.name);
      worker.set_own(worker.own() && caller.name.empty());
      if (!worker.no_sandbox().empty() && !hub_.config.allow_unsandboxed) {
        const std::string reason =
            absl::StrCat("the worker has no sandbox (", worker.no_sandbox(),
                         "), and the server's config lacks allow-unsandboxed");
        if (!request->leaving()) hub_.queue.NoteRefusal(worker, reason);
        return absl::FailedPreconditionError(reason);
      }
      if (hub_.stopping) return absl::UnavailableError("the server is stopping");
      *response = hub_.queue.Take(named, [&] { return context->IsCancelled() || hub_.stopping; });
      return absl::OkStatus();
    });
  }

  grpc::Status ReportTask(grpc::ServerContext* context, const v1::TaskReport* request,
                          v1::Empty* /*response*/) override {
    return gate_.Serve(context, {v1::Token::WORKER},
                       [&](const Caller&) { return hub_.queue.Report(*request); });
  }

 private:
  Hub& hub_;
  const Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewWorkerService(Hub& hub, Gate gate) {
  return std::make_unique<WorkerService>(hub, gate);
}

}  // namespace lockstep::server
