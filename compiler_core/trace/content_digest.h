#pragma once

// Digests of file contents.
//
// Each file gets two digests. The full digest covers every byte and decides whether outputs agree.
// The masked digest leaves out temporary names, which change in every run: "/tmp/cc8fK2.s" and
// "/tmp/ccA0x7.s" count as the same text. Intermediate files are compared by the masked digest, so
// that a temporary name alone is not taken for the start of a difference.
//
// The preloaded library uses this code too, so it needs libc alone and never calls malloc.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lockstep::engine {

// Describes which names are temporary. The name of any entry directly in `folder` (such as /tmp)
// is, except where the path is that of `tree`, which may lie in the temporary folder.
struct TemporaryNames {
  std::string_view folder;
  std::string_view tree;
  // Patterns for ids that are temporary wherever they occur, even inside a symbol. A pattern is a
  // prefix followed by one ? for each character of the id. Spaces separate the patterns, as in
  // "tmp_???? job-??".
  std::string_view ids;

  struct Match {
    size_t start = std::string_view::npos;
    size_t length = 0;
  };
  // Returns the first temporary name in `text` at or after `from`. `start` is npos if there is
  // none.
  Match Find(std::string_view text, size_t from) const;
};

struct ContentDigest {
  // xxh3-128 of the bytes. Outputs are compared by this.
  uint64_t low = 0;
  uint64_t high = 0;
  // A 64-bit digest of the bytes with temporary names left out. Stages are compared by this.
  uint64_t masked = 0;
  uint64_t size = 0;

  bool SameBytes(const ContentDigest& other) const {
    return low == other.low && high == other.high;
  }
  // The full digest as 32 hexadecimal digits and a NUL.
  std::array<char, 33> Hex() const;
};

ContentDigest DigestContent(std::string_view content, const TemporaryNames& names = {});

// Digests a regular file from its start, without moving its offset. Returns false, with errno set,
// if the file cannot be read.
bool DigestFile(int fd, const TemporaryNames& names, ContentDigest* digest);

}  // namespace lockstep::engine
