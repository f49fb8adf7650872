#pragma once

// The order in which a check lists its findings: outputs that differ between runs, differences
// between targets, failed compiles, and last the warnings. Findings of equal rank keep the order in
// which they were explained, which puts those that reach the more important outputs first.

#include "proto/check.pb.h"

namespace lockstep::findings {

// Restores that order after findings from several sources have been joined.
void Sort(v1::Check& check);

}  // namespace lockstep::findings
