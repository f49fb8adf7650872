#pragma once

#include "compiler_core/workflows/common/session.h"

namespace lockstep::engine {

// RunCheck and ExplainCheck for a request with targets: each is checked in turn, then all are
// compared.
v1::Check CheckTargets(const v1::CheckRequest& request, CheckSink& sink,
                       const std::atomic<bool>& cancelled, const StandIns& stand_ins = {});
v1::Check ExplainTargets(const v1::Check& check, const v1::CheckRequest& request, CheckSink& sink,
                         const std::atomic<bool>& cancelled);

}  // namespace lockstep::engine
