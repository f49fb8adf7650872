#pragma once

// Finds the likely cause among all the differences between two binary files.
//
// One changed string can shift every address and change the build id. So both files are split into
// parts, recursively for files inside files, and parts are paired by name. Each differing pair
// gives a Note with a Rank (see part.h), and the notes are sorted by rank.

#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/part.h"

namespace lockstep::engine::binary {

// One part of a file that differs.
struct Note {
  Rank rank = Rank::kName;
  // The part, after the files that hold it: "a.o: .nv_fatbin: sm_90 cubin: .text".
  std::string area;
  Comparison comparison;
};

// Compares two files that differ. Returns at least one note, with the likeliest cause first.
std::vector<Note> CompareFiles(std::string_view first, std::string_view second);

// At most 4 lines: the likeliest causes, then the names of the other areas that differ.
std::vector<std::string> Summarize(const std::vector<Note>& notes);

// A line for each area, up to 1,000, but for those that only follow from others.
std::vector<std::string> ListAreas(const std::vector<Note>& notes);

}  // namespace lockstep::engine::binary
