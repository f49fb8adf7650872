#pragma once

// The hash functions of the LLVM probe, on top of xxh3. Digest and HashWords set the low bit of
// their result, so that it is never zero.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine::llvm_probe {

uint64_t HashBytes(std::string_view bytes);

// Hashes a sequence of words without allocating.
class Digest {
 public:
  Digest() { words_[0] = 0; }

  // Takes integers, enumerators and booleans.
  template <typename... Words>
  void Add(Words... words) {
    if (size_ + sizeof...(words) > words_.size()) Fold();
    uint64_t* to = &words_[size_];
    size_ += sizeof...(words);
    ((*to++ = static_cast<uint64_t>(words)), ...);
  }
  void AddText(std::string_view text) { Add(HashBytes(text)); }

  // Never returns zero, which stands for a subject that was deleted.
  uint64_t Finish() {
    Fold();
    return words_[0] | 1;
  }

 private:
  void Fold();

  // A buffer that is hashed whenever it is full. The first word holds the hash of all earlier
  // words.
  std::array<uint64_t, 128> words_;
  uint32_t size_ = 1;
};

template <typename... Words>
uint64_t HashWords(Words... words) {
  const std::array<uint64_t, sizeof...(words)> all = {static_cast<uint64_t>(words)...};
  return HashBytes({reinterpret_cast<const char*>(all.data()), sizeof all}) | 1;
}

// Makes a subject's digests from the hash of its shape, and the hash of the details that only the
// exact digest covers.
inline SubjectDigests Combine(uint64_t shape, uint64_t detail) {
  return {.exact = HashWords(shape, detail), .shape = shape};
}

// Returns new digests for a subject of which only one piece was hashed after a pass. They are
// chained to `before`, so that a difference in the rest of the subject is not lost.
inline SubjectDigests Extend(SubjectDigests before, SubjectDigests piece) {
  return {.exact = HashWords(before.exact, piece.exact),
          .shape = HashWords(before.shape, piece.shape)};
}

}  // namespace lockstep::engine::llvm_probe
