#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/rpc/services.h"
#include "server/store/tokens.h"
#include "server/store/upkeep.h"

namespace lockstep::server {
namespace {

using grpc::ServerContext;

constexpr auto kAdmin = v1::Token::ADMIN;

class AdminService final : public v1::AdminService::Service {
 public:
  AdminService(Hub& hub, Gate gate) : hub_(hub), store_(*hub.store), gate_(gate) {}

  grpc::Status GetStatus(ServerContext* context, const v1::Empty* /*request*/,
                         v1::ServerStatus* response) override {
    return gate_.Serve(context, {v1::Token::READ}, [&](const Caller&) {
      *response = hub_.queue.Status();
      return absl::OkStatus();
    });
  }

  grpc::Status CreateToken(ServerContext* context, const v1::Token* request,
                           v1::Token* response) override {
    return gate_.Serve(context, {kAdmin}, [&](const Caller& caller) -> absl::Status {
      if (request->name().starts_with(kClusterPrefix))
        return absl::InvalidArgumentError(
            absl::StrCat("names that begin with ", kClusterPrefix, " are for Slurm's jobs"));
      RETURN_IF_ERROR(Answer(
          lockstep::server::CreateToken(store_, request->name(), request->role()), response));
      hub_.log.Write("token created", {{"token", request->name()}, {"by", caller.name}});
      return absl::OkStatus();
    });
  }

  grpc::Status RevokeToken(ServerContext* context, const v1::Token* request,
                           v1::Empty* /*response*/) override {
    return gate_.Serve(context, {kAdmin}, [&](const Caller& caller) -> absl::Status {
      RETURN_IF_ERROR(lockstep::server::RevokeToken(store_, request->name()));
      hub_.log.Write("token revoked", {{"token", request->name()}, {"by", caller.name}});
      return absl::OkStatus();
    });
  }

  grpc::Status ListTokens(ServerContext* context, const v1::Empty* /*request*/,
                          v1::Tokens* response) override {
    return gate_.Serve(context, {kAdmin}, [&](const Caller&) {
      return Answer(lockstep::server::ListTokens(store_), response);
    });
  }

  grpc::Status CollectGarbage(ServerContext* context, const v1::CollectGarbageRequest* request,
                              v1::Garbage* response) override {
    return gate_.Serve(context, {kAdmin}, [&](const Caller&) {
      const absl::Duration keep =
          request->has_keep_ms() ? absl::Milliseconds(request->keep_ms()) : hub_.config.keep;
      return Answer(lockstep::server::CollectGarbage(store_, keep), response);
    });
  }

  grpc::Status Backup(ServerContext* context, const v1::Empty* /*request*/,
                      grpc::ServerWriter<v1::BlobChunk>* writer) override {
    return gate_.Serve(context, {kAdmin}, [&](const Caller&) {
      return lockstep::server::Backup(store_, [&](std::string_view data) {
        v1::BlobChunk chunk;
        chunk.set_data(data);
        return writer->Write(chunk) ? absl::OkStatus()
                                    : absl::CancelledError("the client went away");
      });
    });
  }

 private:
  Hub& hub_;
  Store& store_;
  const Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewAdminService(Hub& hub, Gate gate) {
  return std::make_unique<AdminService>(hub, gate);
}

}  // namespace lockstep::server
