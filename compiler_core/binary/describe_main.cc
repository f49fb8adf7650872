// lockstep-describe FIRST SECOND: prints a summary of how two files differ, an empty line, and the
// hunks of a diff.

#include <iostream>

#include "base/files.h"
#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/contrast.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto first = lockstep::ReadFile(argv[1]);
  const auto second = lockstep::ReadFile(argv[2]);
  if (!first.ok() || !second.ok()) return 2;
  const lockstep::Comparison result = lockstep::CompareBytes(*first, *second);
  std::cout << lockstep::SummaryLine(result.place, result.contrast) << "\n\n" << result.hunks;
}
