#pragma once

// Digests of files. Needs libc alone and never allocates, as the preloaded library uses it too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lockstep::engine {

// Says which names are temporary: those directly in `folder`, but for the way to `tree`.
struct TemporaryNames {
  std::string_view folder;
  std::string_view tree;
  // Ids that are temporary wherever they turn up, even inside a symbol. Each is a prefix and a ?
  // for each character of the id, as in "tmp_????", and spaces lie between them.
  std::string_view ids;

  struct Match {
    size_t start = std::string_view::npos;
    size_t length = 0;
  };
  // The first stretch of `text`, at or after `from`, that is chosen anew in each run.
  Match Find(std::string_view text, size_t from) const;
};

struct ContentDigest {
  // xxh3-128 of the bytes. Outputs are compared by this.
  uint64_t low = 0;
  uint64_t high = 0;
  // Of the bytes without temporary names. Stages are compared by this.
  uint64_t masked = 0;
  uint64_t size = 0;

  bool SameBytes(const ContentDigest& other) const {
    return low == other.low && high == other.high;
  }
  // Ends in a NUL.
  std::array<char, 33> Hex() const;
};

ContentDigest DigestContent(std::string_view content, const TemporaryNames& names = {});

// Reads a regular file from its start. False, with errno set, if it cannot.
bool DigestFile(int fd, const TemporaryNames& names, ContentDigest* digest);

}  // namespace lockstep::engine
