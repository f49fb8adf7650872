#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// Where a running check sends what it learns. Calls may come from several threads at once.
class CheckSink {
 public:
  virtual ~CheckSink() = default;

  virtual void Report(const v1::Progress& progress) = 0;

  // Stores content and returns the blob id that names it.
  virtual absl::StatusOr<std::string> Keep(std::string_view content) = 0;

  // The verdict is known, and explaining it may take long. The check is whole as it stands.
  virtual absl::Status Decided(const v1::Check& check) = 0;
};

// Refuses a request that cannot start, such as one with an unknown dimension or a missing program.
absl::Status ValidateRequest(const v1::CheckRequest& request);

// Runs a check to its verdict, and fills in every field but `id`. Whatever goes wrong is the
// verdict ERROR. Setting `cancelled` ends every process and removes every scratch file.
v1::Check RunCheck(const v1::CheckRequest& request, CheckSink& sink,
                   const std::atomic<bool>& cancelled);

// Makes the experiments for the pending findings of a check, and returns it with their results.
// `request` is the check's own, with an environment. Whatever goes wrong is the verdict ERROR.
v1::Check ExplainCheck(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled);

}  // namespace lockstep
