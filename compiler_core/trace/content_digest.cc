#include "compiler_core/trace/content_digest.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep::engine {
namespace {

constexpr size_t kNone = std::string_view::npos;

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

// Where one of the patterns of TemporaryNames::ids matched. `start` is that of the prefix, and
// `length` that of the id after it.
struct Id {
  size_t start = kNone;
  size_t prefix_length = 0;
  size_t length = 0;
};

// The first id whose prefix starts in [from, limit).
Id SearchId(std::string_view text, std::string_view ids, size_t from, size_t limit) {
  Id first;
  while (!ids.empty()) {
    const size_t end = std::min(ids.find(' '), ids.size());
    const size_t prefix = std::min(ids.find('?'), end);
    const size_t start = Search(text, std::string_view(ids.begin(), ids.begin() + prefix), from,
                                std::min(limit, first.start));
    if (start != kNone) first = {start, prefix, end - prefix};
    ids.remove_prefix(std::min(end + 1, ids.size()));
  }
  return first;
}

// Computes both digests in one pass. The caller must not cut a temporary name between two pieces.
class Digester {
 public:
  explicit Digester(const TemporaryNames& names) : names_(names) {
    XXH3_INITSTATE(&whole_);
    XXH3_128bits_reset(&whole_);
  }

  void Add(std::string_view piece) {
    size_t from = 0;
    for (auto match = names_.Find(piece, 0); match.start != kNone;
         match = names_.Find(piece, from)) {
      // Most files have no temporary name, so the second hash state is only forked off at the first
      // one.
      if (!std::exchange(has_names_, true)) XXH3_copyState(&masked_, &whole_);
      XXH3_64bits_update(&masked_, piece.data() + from, match.start - from);
      from = match.start + match.length;
    }
    if (has_names_) XXH3_64bits_update(&masked_, piece.data() + from, piece.size() - from);
    XXH3_128bits_update(&whole_, piece.data(), piece.size());
    size_ += piece.size();
  }

  ContentDigest Finish() const {
    const XXH128_hash_t whole = XXH3_128bits_digest(&whole_);
    return {whole.low64, whole.high64, has_names_ ? XXH3_64bits_digest(&masked_) : whole.low64,
            size_};
  }

 private:
  XXH3_state_t whole_;
  XXH3_state_t masked_{};
  const TemporaryNames& names_;
  uint64_t size_ = 0;
  bool has_names_ = false;
};

constexpr size_t kPieceSize = 256 << 10;

// Returns the length up to the last line break or NUL. No temporary name spans either, so a piece
// can safely end there.
size_t LengthToCutAt(std::string_view text) {
  const size_t last = text.find_last_of(std::string_view("\n\0", 2));
  return last == kNone ? text.size() : last + 1;
}

bool AddFile(int fd, char* buffer, Digester& digester) {
  size_t held = 0;
  for (off_t offset = 0;;) {
    const ssize_t count = pread(fd, buffer + held, kPieceSize - held, offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    if (count == 0) break;
    offset += count;
    held += count;
    if (held < kPieceSize) continue;
    const size_t length = LengthToCutAt({buffer, held});
    digester.Add({buffer, length});
    held -= length;
    memmove(buffer, buffer + length, held);
  }
  digester.Add({buffer, held});
  return true;
}

}  // namespace

TemporaryNames::Match TemporaryNames::Find(std::string_view text, size_t from) const {
  // Search one window at a time. Otherwise a file with many ids and no temporary path would be
  // searched to its end for a path once for each id, and the other way round.
  constexpr size_t kWindow = 4096;
  while (from < text.size()) {
    const Id id = SearchId(text, ids, from, from + kWindow);
    const size_t path = Search(text, folder, from, std::min(id.start, from + kWindow));
    if (path != kNone) {
      const size_t name = path + folder.size() + 1;
      from = path + 1;
      if (!StartsAt(text, name - 1, "/") || SearchId(text, ids, name, name + 1).start != kNone ||
          (path > 0 && IsNameCharacter(text[path - 1])) ||
          (!tree.empty() && StartsAt(text, path, tree))) {
        continue;
      }
      size_t end = name;
      while (end < text.size() && IsNameCharacter(text[end])) ++end;
      return {name, end - name};
    }
    if (id.start != kNone) {
      const size_t start = id.start + id.prefix_length;
      return {start, std::min(id.length, text.size() - start)};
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
  Digester digester(names);
  digester.Add(content);
  return digester.Finish();
}

// Reads the file instead of mapping it. If another process shortened a mapped file, SIGBUS would
// kill the compiler that this code runs in.
bool DigestFile(int fd, const TemporaryNames& names, ContentDigest* digest) {
  void* memory =
      mmap(nullptr, kPieceSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  Digester digester(names);
  const bool is_whole = AddFile(fd, static_cast<char*>(memory), digester);
  munmap(memory, kPieceSize);
  if (is_whole) *digest = digester.Finish();
  return is_whole;
}

}  // namespace lockstep::engine
