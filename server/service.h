#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "proto/service.grpc.pb.h"
#include "server/engine.h"
#include "server/running_check.h"
#include "server/store.h"

namespace lockstep {

// lockstep.v1.CheckService, as proto/service.proto describes it. Threads may share it.
class CheckService final : public v1::CheckService::Service {
 public:
  CheckService(Engine engine, Store& store) : engine_(std::move(engine)), store_(store) {}

  // Refuses new checks, cancels those that are running, and waits until they are stored.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

  grpc::Status RunCheck(grpc::ServerContext* context, const v1::CheckRequest* request,
                        grpc::ServerWriter<v1::CheckEvent>* writer) override;
  grpc::Status ExplainCheck(grpc::ServerContext* context, const v1::ExplainCheckRequest* request,
                            grpc::ServerWriter<v1::CheckEvent>* writer) override;
  grpc::Status CancelCheck(grpc::ServerContext* context, const v1::CancelCheckRequest* request,
                           v1::CancelCheckResponse* response) override;
  grpc::Status GetCheck(grpc::ServerContext* context, const v1::GetCheckRequest* request,
                        v1::Check* response) override;
  grpc::Status ListChecks(grpc::ServerContext* context, const v1::ListChecksRequest* request,
                          v1::ListChecksResponse* response) override;
  grpc::Status ReadBlob(grpc::ServerContext* context, const v1::ReadBlobRequest* request,
                        grpc::ServerWriter<v1::BlobChunk>* writer) override;
  grpc::Status CompareChecks(grpc::ServerContext* context, const v1::CompareChecksRequest* request,
                             v1::Comparison* response) override;
  grpc::Status ImportCheck(grpc::ServerContext* context,
                           grpc::ServerReader<v1::ImportChunk>* reader,
                           v1::ImportCheckResponse* response) override;

 private:
  template <typename Request>
  grpc::Status Perform(const Request& request, const grpc::ServerContext& context,
                       grpc::ServerWriter<v1::CheckEvent>& writer) ABSL_LOCKS_EXCLUDED(mutex_);

  const Engine engine_;
  Store& store_;

  absl::Mutex mutex_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<int64_t, std::shared_ptr<RunningCheck>> running_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep
