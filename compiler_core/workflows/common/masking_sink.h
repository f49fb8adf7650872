#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/synchronization/mutex.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"

namespace lockstep::engine {

// Masks the secrets of `request` in all that a check sends on its way: progress, kept files and the
// early verdict. The engine itself works on the real bytes, so masking cannot change a verdict.
class MaskingSink : public CheckSink {
 public:
  MaskingSink(const v1::CheckRequest& request, CheckSink& sink)
      : request_(request), secrets_(SecretsOf(request)), sink_(sink) {}

  void Report(const v1::Progress& progress) override {
    v1::Progress masked = progress;
    MaskSecrets(secrets_, masked);
    sink_.Report(masked);
  }

  absl::StatusOr<std::string> Keep(std::string_view content) override {
    const std::optional<std::string> masked = secrets_.MaskFile(content);
    absl::StatusOr<std::string> id = sink_.Keep(masked ? *masked : content);
    const absl::MutexLock lock(mutex_);
    if (masked && id.ok()) masked_blobs_.insert(*id);
    return id;
  }

  // Whether the blob differs from the content that was given for it.
  bool HasMasked(const std::string& id) {
    const absl::MutexLock lock(mutex_);
    return masked_blobs_.contains(id);
  }

  absl::Status Decided(const v1::Check& check) override {
    v1::Check masked = check;
    PrepareForStorage(request_, masked);
    return sink_.Decided(masked);
  }

 private:
  const v1::CheckRequest& request_;
  const Secrets secrets_;
  CheckSink& sink_;
  absl::Mutex mutex_;
  std::set<std::string> masked_blobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::engine
