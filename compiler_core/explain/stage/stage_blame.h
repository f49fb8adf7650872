#pragma once

#include <optional>
#include <string>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// Names an origin's unit, tool and stage by the processes alone.
Blame BlameProcess(const Origin& origin, const std::string& directory);

// Goes on to the pass, by the traces that the origin's runs have, and takes any IR they captured.
absl::StatusOr<Blame> BlamePass(const Origin& origin, const std::string& directory);

// The same, with reruns of `job` that trace fully, tell harmless noise from the defect, and capture
// the IR. The origin's runs are of that job and differ in `cause` alone, if it is known.
absl::StatusOr<Blame> BlamePassByExperiment(Lab& lab, const std::shared_ptr<const Job>& job,
                                            const Origin& origin, std::optional<Dimension> cause,
                                            const std::string& directory);

}  // namespace lockstep::engine::explain
