#pragma once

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

  // Never zero, which stands for a subject that is gone.
  uint64_t Finish() {
    Fold();
    return words_[0] | 1;
  }

 private:
  void Fold();

  // The first word stands for all that was folded before.
  std::array<uint64_t, 128> words_;
  uint32_t size_ = 1;
};

template <typename... Words>
uint64_t HashWords(Words... words) {
  const std::array<uint64_t, sizeof...(words)> all = {static_cast<uint64_t>(words)...};
  return HashBytes({reinterpret_cast<const char*>(all.data()), sizeof all}) | 1;
}

// The digests of a subject from its shape and from what only the exact digest covers.
inline SubjectDigests Combine(uint64_t shape, uint64_t detail) {
  return {.exact = HashWords(shape, detail), .shape = shape};
}

// The digests of a subject of which only a piece was seen since `before`.
inline SubjectDigests Extend(SubjectDigests before, SubjectDigests piece) {
  return {.exact = HashWords(before.exact, piece.exact),
          .shape = HashWords(before.shape, piece.shape)};
}

}  // namespace lockstep::engine::llvm_probe
