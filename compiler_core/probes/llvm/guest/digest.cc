#include "compiler_core/probes/llvm/guest/digest.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep::engine::llvm_probe {

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void Digest::Fold() {
  words_[0] = XXH3_64bits(words_.data(), size_ * sizeof(uint64_t));
  size_ = 1;
}

}  // namespace lockstep::engine::llvm_probe
