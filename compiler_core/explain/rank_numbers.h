#pragma once

// Tells whether the IR of two ranks differs only in the ranks' own numbers.
//
// Two texts are compared word by word. A pair of words counts as the ranks' numbers if each is its
// rank plus the same offset of at most one. That covers `rank + 1`, and the index of a device on a
// later node. The number stands alone, as in "cuda:1" or "1.0", or ends a word such as "stream1".
// The numbers in other names, such as "buf1" or "%1", never count, since they name values.

#include <array>
#include <cstdint>
#include <string_view>

namespace lockstep::engine::explain {

struct RankText {
  std::string_view text;
  int rank = 0;
};

// The kinds of word in which two texts differ.
struct WordDifferences {
  // The ranks' numbers, in a line that speaks of a device, a stream or a rank.
  bool devices = false;
  // The ranks' numbers in any other line; and for each text, whether one of those is 0 or 1.
  bool constants = false;
  std::array<bool, 2> foldable = {};
  // Hashes of other text, such as the name of a file that is named by its content.
  bool digests = false;
  // The SDK's lines that stand for a binary.
  bool binaries = false;
  // Anything else. If this is set, the others mean nothing.
  bool others = false;
};

WordDifferences CompareWords(const RankText& first, const RankText& second);

enum class Rearrangement : uint8_t { kOperands, kOrder, kOperations };

// Compares the lines of two texts without their names and numbers. The result is kOperands if those
// are equal, kOrder if they are equal once sorted, and otherwise kOperations.
Rearrangement CompareOperations(std::string_view first, std::string_view second);

// Whether the operations of `shorter` are those of `longer` in the same order, with some left out.
bool OnlyLacksOperations(std::string_view shorter, std::string_view longer);

}  // namespace lockstep::engine::explain
