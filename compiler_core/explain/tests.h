#pragma once

#include <span>
#include <vector>

#include "compiler_core/explain/leads.h"

namespace lockstep::engine::explain {

// Explains the leads of a suite by rerunning single tests, and only a few of those that look alike.
// Leads outside any test are explained by the whole command. What was found before an error stays
// in `findings`.
absl::Status ExplainByTest(const Evidence& evidence, std::span<const Lead> leads, Lab& lab,
                           std::vector<Finding>& findings);

}  // namespace lockstep::engine::explain
