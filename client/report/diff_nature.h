#pragma once

// Recognises two common kinds of difference, as a hint for the reader of a diff. Texts differ only
// in the order of lines if they are equal once sorted. They differ only in names if their words
// correspond one to one, line by line, and each pair of unequal words looks like a renamed value.
// The hint never affects a verdict.

#include <string_view>

namespace lockstep::client {

// "the order of lines" or "names", if that is all in which two whole texts differ. Otherwise empty.
std::string_view OnlyDifference(std::string_view first, std::string_view second);

// Like the above, but from a unified diff. That shows only part of the texts, so it is stricter.
std::string_view OnlyDifference(std::string_view diff);

}  // namespace lockstep::client
