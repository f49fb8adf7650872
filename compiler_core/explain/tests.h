#pragma once

// Explains the leads of a test suite by rerunning single tests.
//
// A suite may have thousands of tests that differ for one reason. So leads are put in clusters by
// their look: the stage where they first differ, and the stages of their pipeline. A few tests from
// each cluster are rerun alone, and explained by programs.h or processes.h. If they all get the
// same findings, the rest of the cluster is added to those findings without a rerun, and the
// evidence says so. Otherwise further tests are rerun, up to a limit.

#include <span>
#include <vector>

#include "compiler_core/explain/leads.h"

namespace lockstep::engine::explain {

// Leads outside any test are explained by rerunning the suite with no test selected, or else the
// whole command. If this returns an error, `findings` keeps what was found before.
absl::Status ExplainByTest(const Evidence& evidence, std::span<const Lead> leads, Lab& lab,
                           std::vector<Finding>& findings);

}  // namespace lockstep::engine::explain
