#pragma once

#include <functional>

#include "compiler_core/check.h"

namespace lockstep {

// For runs that are not stored. It passes on progress, and keeps no content.
class ProgressSink : public CheckSink {
 public:
  explicit ProgressSink(std::function<void(const v1::Progress&)> on_progress = nullptr)
      : on_progress_(std::move(on_progress)) {}

  void Report(const v1::Progress& progress) override {
    if (on_progress_) on_progress_(progress);
  }
  absl::StatusOr<std::string> Keep(std::string_view /*content*/) override { return ""; }
  absl::Status Decided(const v1::Check& /*check*/) override { return absl::OkStatus(); }

 private:
  const std::function<void(const v1::Progress&)> on_progress_;
};

}  // namespace lockstep
