#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "proto/check.pb.h"

// The text reports of a check. Everything returned here is safe to print to a terminal.

namespace lockstep::client {

enum class Occasion : uint8_t {
  kJustRan,
  // Also says what was run, where and when.
  kFromHistory,
};

// The verdict, the first 20 findings, what was compared, and the next command to type. `handle`
// is what names the check to such a command, if not its id.
std::string TextReport(const v1::Check& check, Occasion occasion, std::string handle = "");

// "NONDETERMINISTIC   4 runs gave 4 different a.o   (check 1)", and a newline.
std::string VerdictLine(const v1::Check& check);

// "Finding 2 of 3: ..." or "Warning 3 of 3: ...", and a newline.
std::string FindingTitle(const v1::Check& check, int index);

// One finding's aligned rows. `ids` are the finding's, from findings::IdsOf.
std::string FindingRows(const v1::Finding& finding, std::span<const std::string> ids = {});
// The one of those rows that has the ids.
std::string IdRow(const v1::Finding& finding, std::span<const std::string> ids);

}  // namespace lockstep::client
