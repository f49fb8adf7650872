#pragma once

// A check of one command, for at most one target.

#include <functional>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/workflows/common/session.h"
#include "proto/messages.h"

namespace lockstep::engine {

// Gets to see the runs after their verdict, while their files are still there.
using RunObserver = std::function<absl::Status(const explain::Evidence&, Session&)>;

// As RunCheck and ExplainCheck.
v1::Check CheckOnce(const v1::CheckRequest& request, CheckSink& sink,
                    const std::atomic<bool>& cancelled, const StandIns& stand_ins = {},
                    const RunObserver& observe = nullptr);
v1::Check ExplainOnce(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                      const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine
