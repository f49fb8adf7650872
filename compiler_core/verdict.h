#pragma once

// The words of a check's verdict.

#include <string>
#include <vector>

#include "compiler_core/compare/tally.h"
#include "compiler_core/explain/explainer.h"

namespace lockstep {

// For runs that disagree: "4 runs gave 3 different a.o".
std::string SummarizeDisagreement(const Evidence& evidence);

// Why agreeing runs prove nothing. Empty if they do prove something.
std::string WhyNothingCompared(const Evidence& evidence);

// For runs that agree, and were compared.
std::string SummarizeAgreement(const Evidence& evidence);

// What the comparison could not see.
std::vector<std::string> BlindSpots(const Evidence& evidence, const Tally& tally);

}  // namespace lockstep
