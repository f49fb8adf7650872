#pragma once

// The words for a check's gaps, which are the things that it could not see, redo or compare. Every
// report uses them, so that a gap reads the same in a terminal, in CI and on a pull request.

#include <string>

#include "proto/check.pb.h"

namespace lockstep::client {

// What to type next, such as "stop the daemon, or accept the gap with --allow-gap daemon".
std::string GapAdvice(const v1::Gap& gap);

// What was missed and for which targets. A gap that keeps the check from passing also gets its
// advice; any other says why it does not count.
std::string GapText(const v1::Gap& gap);

// The check's summary. For an INCOMPLETE check, it continues with the advice for the first gap that
// keeps the check from passing.
std::string SummaryWithAdvice(const v1::Check& check);

// The rows of a text report, for the gaps that SummaryWithAdvice has not told in full.
std::string GapRows(const v1::Check& check);

}  // namespace lockstep::client
