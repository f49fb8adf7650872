// Seeded random bytes, and the temporary names that libc makes from them.
//
// The bytes of each request are a hash of the run's seed, the process's key (process.h) and the
// number of the request. So each process has its own stream, which does not depend on what other
// commands drew. libc's mkstemp and its relatives get their randomness internally, so they are
// reimplemented here.

#include "compiler_core/run/preload/random.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/process.h"

// libc's read, which unlike a raw call lets the thread be cancelled.
extern "C" ssize_t SystemRead(int fd, void* buffer, size_t size) asm("__read");

namespace lockstep::engine::preload {
namespace {

// The substitute for /dev/urandom is a file in memory. The hook for read recognises it by this
// unusual size, and refills it when its end is reached.
constexpr off_t kSourceSize = (1 << 20) + 4096 * 3;
constexpr size_t kPythonHashSecret = 24;

std::atomic<uint64_t> drawn;

uint64_t Draw() {
  uint64_t value = 0;
  FillRandom(&value, sizeof value);
  return value;
}

void FillSource(int fd) {
  char block[4096];
  for (off_t at = 0; at < kSourceSize; at += sizeof block) {
    FillRandom(block, sizeof block);
    Raw(SYS_pwrite64, fd, block, sizeof block, at);
  }
  Raw(SYS_lseek, fd, 0, SEEK_SET);
}

void WriteUuid(int fd) {
  char text[] = "xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx\n";
  for (char& c : text) {
    if (c == 'x') c = "0123456789abcdef"[Draw() % 16];
  }
  Raw(SYS_pwrite64, fd, text, sizeof text - 1, 0);
}

// Tries names for the pattern's XXXXXX until `create` no longer fails with EEXIST.
template <typename Create>
int CreateUnique(char* pattern, int suffix_length, Create create) {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  constexpr size_t kLength = 6;
  const size_t size = strlen(pattern);
  if (suffix_length < 0 || size < kLength + suffix_length ||
      strncmp(pattern + size - suffix_length - kLength, "XXXXXX", kLength) != 0) {
    return static_cast<int>(WithErrno(-EINVAL));
  }
  char* name = pattern + size - suffix_length - kLength;
  for (int attempt = 0; attempt < 100'000; ++attempt) {
    std::generate_n(name, kLength, [&] { return kLetters[Draw() % kLetters.size()]; });
    const int result = create();
    if (result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

}  // namespace

void FillRandom(void* buffer, size_t size) {
  char* bytes = static_cast<char*>(buffer);
  const uint64_t number = drawn++;
  // If Python ignores PYTHONHASHSEED, as under -E, its first request is for its hash secret.
  const bool is_hash_secret = number == 0 && size == kPythonHashSecret &&
                              IsListed(program_invocation_short_name, "python", /*prefix=*/true);
  const uint64_t seed = is_hash_secret ? Shared().hash_seed : Shared().random;
  if (seed == kSystemValue) {
    for (size_t at = 0; at < size;) {
      const long count = Raw(SYS_getrandom, bytes + at, size - at, 0);
      if (count < 0 && count != -EINTR) return;
      at += std::max(count, 0L);
    }
    return;
  }
  const uint64_t stream = Mix(Mix(seed, ThisProcess().hash), number);
  for (size_t at = 0; at < size; at += sizeof stream) {
    const uint64_t word = Mix(stream, at);
    memcpy(bytes + at, &word, std::min(sizeof word, size - at));
  }
}

bool PretendNameIsTaken() {
  // mktemp's first random value yields ten letters, and the shortest pattern takes three, so four
  // refusals use it up.
  static int refusals_left = 4;
  if (Shared().random == kSystemValue || strcmp(program_invocation_short_name, "mktemp") != 0 ||
      refusals_left == 0)
    return false;
  --refusals_left;
  // How often mktemp has called getrandom so far depends on that first value, so restart the
  // stream.
  drawn = 0;
  return true;
}

int OpenSeededSource(const char* path, bool close_on_exec) {
  if (Shared().random == kSystemValue || path[0] != '/') return -1;
  const bool uuid = strcmp(path, "/proc/sys/kernel/random/uuid") == 0;
  if (!uuid && !IsListed(path, "/dev/urandom /dev/random")) return -1;
  const int fd = static_cast<int>(Raw(SYS_memfd_create, "random", close_on_exec ? MFD_CLOEXEC : 0));
  if (fd < 0) return -1;
  uuid ? WriteUuid(fd) : FillSource(fd);
  return fd;
}

HOOK(ssize_t, read, int fd, void* buffer, size_t size) {
  const ssize_t count = SystemRead(fd, buffer, size);
  struct stat info{};
  if (count != 0 || size == 0 || Shared().random == kSystemValue ||
      Raw(SYS_fstat, fd, &info) != 0 || info.st_size != kSourceSize || info.st_nlink != 0) {
    return count;
  }
  PathBuffer path;
  if (!path.ReadPathOf(fd) || !path.view().starts_with("/memfd:random")) return count;
  FillSource(fd);
  return SystemRead(fd, buffer, size);
}

FILE* StreamOfSource(int fd) {
  // A plain stream would read around the hook above, and so come to an end.
  const cookie_io_functions_t functions{
      .read =
          [](void* file, char* buffer, size_t size) {
            return hook_read(static_cast<int>(reinterpret_cast<intptr_t>(file)), buffer, size);
          },
      .close = [](void* file) { return static_cast<int>(Raw(SYS_close, file)); }};
  FILE* stream = fopencookie(reinterpret_cast<void*>(intptr_t{fd}), "r", functions);
  // C++ streams ask for the descriptor, and read that.
  if (stream != nullptr) stream->_fileno = fd;
  return stream;
}

HOOK(ssize_t, getrandom, void* buffer, size_t size, unsigned /*flags*/) {
  FillRandom(buffer, size);
  return static_cast<ssize_t>(size);
}

HOOK(int, getentropy, void* buffer, size_t size) {
  FillRandom(buffer, size);
  return 0;
}

HOOK(void, arc4random_buf, void* buffer, size_t size) { FillRandom(buffer, size); }

HOOK(uint32_t, arc4random) { return Draw(); }

HOOK(uint32_t, arc4random_uniform, uint32_t bound) { return bound == 0 ? 0 : Draw() % bound; }

// libstdc++'s std::random_device::_M_getval, which asks the processor and not the kernel.
HOOK(unsigned, _ZNSt13random_device9_M_getvalEv, void* /*self*/) { return Draw(); }

HOOK(int, mkostemps, char* pattern, int suffix_length, int flags) {
  return CreateUnique(pattern, suffix_length, [&] {
    return OpenFile(AT_FDCWD, pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
  });
}
HOOK_ALIAS(mkostemps64, mkostemps);

HOOK(int, mkostemp, char* pattern, int flags) { return hook_mkostemps(pattern, 0, flags); }
HOOK_ALIAS(mkostemp64, mkostemp);

HOOK(int, mkstemps, char* pattern, int suffix_length) {
  return hook_mkostemps(pattern, suffix_length, 0);
}
HOOK_ALIAS(mkstemps64, mkstemps);

HOOK(int, mkstemp, char* pattern) { return hook_mkostemps(pattern, 0, 0); }
HOOK_ALIAS(mkstemp64, mkstemp);

HOOK(char*, mkdtemp, char* pattern) {
  const int result = CreateUnique(pattern, 0, [&] {
    const GuardedPath guarded(pattern);
    return guarded.Checked(WithErrno(Raw(SYS_mkdirat, AT_FDCWD, guarded.c_str(), 0700)));
  });
  return result < 0 ? nullptr : pattern;
}

HOOK(char*, mktemp, char* pattern) {
  const int result = CreateUnique(pattern, 0, [&] {
    const bool exists = Raw(SYS_faccessat, AT_FDCWD, GuardedPath(pattern).c_str(), F_OK) == 0;
    return static_cast<int>(WithErrno(exists ? -EEXIST : 0));
  });
  if (result < 0) pattern[0] = '\0';
  return pattern;
}

HOOK(char*, tmpnam, char* buffer) {
  static char shared[L_tmpnam];
  constexpr char kPattern[] = "/tmp/fileXXXXXX";
  return hook_mktemp(
      static_cast<char*>(memcpy(buffer != nullptr ? buffer : shared, kPattern, sizeof kPattern)));
}

HOOK(char*, tempnam, const char* folder, const char* prefix) {
  char* name = NEXT(tempnam)(folder, prefix);
  if (name == nullptr) return name;
  std::fill_n(name + strlen(name) - 6, 6, 'X');
  return hook_mktemp(name);
}

}  // namespace lockstep::engine::preload
