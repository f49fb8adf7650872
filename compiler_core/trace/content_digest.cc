#include "compiler_core/trace/content_digest.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep {
namespace {

constexpr size_t kNone = std::string_view::npos;

// nvcc's temporaries: this, the process id and a counter. They turn up inside symbols too.
constexpr std::string_view kNvccPrefix = "tmpxft_";
constexpr size_t kNvccIdLength = sizeof "00000000_00000000" - 1;

bool IsNameCharacter(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '-' || c == '.' || c == '+';
}

// Like find, but only for matches that start in [from, limit).
size_t Search(std::string_view text, std::string_view word, size_t from, size_t limit) {
  const size_t end = std::min(text.size(), limit + word.size() - 1);
  if (word.empty() || from >= end) return kNone;
  const void* found = memmem(text.data() + from, end - from, word.data(), word.size());
  return found == nullptr ? kNone : static_cast<const char*>(found) - text.data();
}

bool StartsAt(std::string_view text, size_t at, std::string_view word) {
  return at + word.size() <= text.size() && memcmp(&text[at], word.data(), word.size()) == 0;
}

}  // namespace

TemporaryNames::Match TemporaryNames::Find(std::string_view text, size_t from) const {
  // A window at a time, or a file full of one kind of name would be searched to its end for the
  // other kind at each of them.
  constexpr size_t kWindow = 4096;
  while (from < text.size()) {
    const size_t nvcc = Search(text, kNvccPrefix, from, from + kWindow);
    const size_t path = Search(text, folder, from, std::min(nvcc, from + kWindow));
    if (path != kNone) {
      const size_t name = path + folder.size() + 1;
      from = path + 1;
      if (!StartsAt(text, name - 1, "/") || StartsAt(text, name, kNvccPrefix) ||
          (path > 0 && IsNameCharacter(text[path - 1])) ||
          (!tree.empty() && StartsAt(text, path, tree))) {
        continue;
      }
      size_t end = name;
      while (end < text.size() && IsNameCharacter(text[end])) ++end;
      return {name, end - name};
    }
    if (nvcc != kNone) {
      const size_t id = nvcc + kNvccPrefix.size();
      return {id, std::min(kNvccIdLength, text.size() - id)};
    }
    from += kWindow;
  }
  return {};
}

std::array<char, 33> ContentDigest::Hex() const {
  std::array<char, 33> hex{};
  for (int i = 0; i < 32; ++i) {
    hex[i] = "0123456789abcdef"[((i < 16 ? high : low) >> (60 - i % 16 * 4)) & 15];
  }
  return hex;
}

ContentDigest DigestContent(std::string_view content, const TemporaryNames& names) {
  const XXH128_hash_t whole = XXH3_128bits(content.data(), content.size());
  ContentDigest digest{whole.low64, whole.high64, whole.low64, content.size()};
  TemporaryNames::Match match = names.Find(content, 0);
  if (match.start == kNone) return digest;

  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_64bits_reset(&state);
  size_t from = 0;
  for (; match.start != kNone; match = names.Find(content, from)) {
    XXH3_64bits_update(&state, content.data() + from, match.start - from);
    from = match.start + match.length;
  }
  XXH3_64bits_update(&state, content.data() + from, content.size() - from);
  digest.masked = XXH3_64bits_digest(&state);
  return digest;
}

bool DigestFile(int fd, const TemporaryNames& names, ContentDigest* digest) {
  const off_t size = lseek(fd, 0, SEEK_END);
  if (size < 0) return false;
  if (size == 0) {
    *digest = DigestContent("");
    return true;
  }
  void* content = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (content == MAP_FAILED) return false;
  *digest = DigestContent({static_cast<const char*>(content), static_cast<size_t>(size)}, names);
  munmap(content, size);
  return true;
}

}  // namespace lockstep
