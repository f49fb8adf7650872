// Controls the order of directory listings. The first readdir on a stream reads all its entries and
// sorts them into the run's order: by name, by name in reverse, or by a seeded hash of the name.
// Later calls return the entries one by one. walks.cc handles the functions of libc that bypass
// readdir.

#include "compiler_core/run/preload/directory.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>

#include "compiler_core/run/preload/creation_order.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/spin_lock.h"

namespace lockstep::engine::preload {

extern "C" [[gnu::visibility("default")]] dirent* hook_readdir(DIR* stream) asm("readdir");

namespace {

struct Listing {
  DIR* stream;
  Listing* next;
  dirent** entries;
  size_t count;
  size_t position;
};

SpinLock lock;
Listing* listings;

// Returns the pointer in the linked list that points to the stream's listing, or the null pointer
// at the end of the list.
Listing** LinkTo(DIR* stream) {
  Listing** link = &listings;
  while (*link != nullptr && (*link)->stream != stream) link = &(*link)->next;
  return link;
}

Listing* Find(DIR* stream) {
  const std::scoped_lock guard(lock);
  return *LinkTo(stream);
}

void Free(Listing* listing) {
  std::for_each_n(listing->entries, listing->count, SystemFree);
  SystemFree(static_cast<void*>(listing->entries));
  SystemFree(listing);
}

bool Add(Listing& listing, const dirent& entry) {
  if (listing.count % 256 == 0) {
    void* grown =
        SystemRealloc(static_cast<void*>(listing.entries), (listing.count + 256) * sizeof(dirent*));
    if (grown == nullptr) return false;
    listing.entries = static_cast<dirent**>(grown);
  }
  void* copy = SystemMalloc(std::max<size_t>(entry.d_reclen, sizeof entry));
  if (copy == nullptr) return false;
  listing.entries[listing.count++] = static_cast<dirent*>(memcpy(copy, &entry, entry.d_reclen));
  return true;
}

// Null, with errno set, if the stream cannot be read.
Listing* ReadWhole(DIR* stream) {
  auto* listing = static_cast<Listing*>(SystemCalloc(1, sizeof(Listing)));
  if (listing == nullptr) return nullptr;
  BeforeListing(dirfd(stream));
  const auto next = NEXT(readdir);
  const int earlier = errno;
  for (;;) {
    errno = 0;
    const dirent* entry = next(stream);
    if (entry == nullptr && errno == 0) break;
    if (entry == nullptr || !Add(*listing, *entry)) {
      Free(listing);
      return nullptr;
    }
  }
  errno = earlier;
  ArrangeEntries(dirfd(stream), {listing->entries, listing->count});
  const std::scoped_lock guard(lock);
  listing->stream = stream;
  listing->next = listings;
  // Another thread may fork at any moment, so the listing must be complete before it is linked in.
  std::atomic_thread_fence(std::memory_order_release);
  listings = listing;
  return listing;
}

Listing* ListingOf(DIR* stream) {
  Listing* listing = Find(stream);
  return listing != nullptr ? listing : ReadWhole(stream);
}

void Forget(DIR* stream) {
  const std::scoped_lock guard(lock);
  Listing** link = LinkTo(stream);
  if (Listing* listing = *link; listing != nullptr) {
    *link = listing->next;
    Free(listing);
  }
}

}  // namespace

void ArrangeEntries(int folder, std::span<dirent*> entries) {
  std::ranges::sort(entries, ListedBefore, &dirent::d_name);
  ArrangeByCreation(folder, entries);
  for (dirent* entry : entries) entry->d_ino = ShownInode(entry->d_ino, folder, entry->d_name);
}

void UnlockListings() { lock.unlock(); }

bool ListingsArranged() { return Shared().directory_order != kSystemValue; }

bool ListedBefore(const char* first, const char* second) {
  const uint64_t value = Shared().directory_order;
  const auto rank = [&](std::string_view name) {
    uint64_t hash = value;
    for (const char c : name) hash = Mix(hash, c);
    return hash;
  };
  if (OrderOf(value) == Order::kShuffled) return rank(first) < rank(second);
  const int order = strcmp(first, second);
  return OrderOf(value) == Order::kDescending ? order > 0 : order < 0;
}

extern "C" dirent* hook_readdir(DIR* stream) {
  if (!ListingsArranged()) return NEXT(readdir)(stream);
  Listing* listing = ListingOf(stream);
  if (listing == nullptr || listing->position >= listing->count) return nullptr;
  return listing->entries[listing->position++];
}
HOOK_ALIAS(readdir64, readdir);

HOOK(int, readdir_r, DIR* stream, dirent* buffer, dirent** result) {
  const ErrnoKeeper keeper;
  errno = 0;
  const dirent* entry = hook_readdir(stream);
  *result = nullptr;
  if (entry == nullptr) return errno;
  *result = static_cast<dirent*>(
      memcpy(buffer, entry, offsetof(dirent, d_name) + strlen(entry->d_name) + 1));
  return 0;
}
HOOK_ALIAS(readdir64_r, readdir_r);

HOOK(long, telldir, DIR* stream) {
  if (!ListingsArranged()) return NEXT(telldir)(stream);
  const Listing* listing = Find(stream);
  return listing != nullptr ? static_cast<long>(listing->position) : 0;
}

HOOK(void, seekdir, DIR* stream, long position) {
  if (!ListingsArranged()) {
    NEXT(seekdir)(stream, position);
  } else if (Listing* listing = ListingOf(stream); listing != nullptr) {
    listing->position = position;
  }
}

HOOK(void, rewinddir, DIR* stream) {
  Forget(stream);
  NEXT(rewinddir)(stream);
}

HOOK(int, closedir, DIR* stream) {
  Forget(stream);
  return NEXT(closedir)(stream);
}

HOOK(int, scandir, const char* path, dirent*** entries, void* filter, void* compare) {
  const GuardedPath guarded(path);
  const int folder =
      static_cast<int>(Raw(SYS_openat, AT_FDCWD, guarded.c_str(), O_PATH | O_CLOEXEC));
  BeforeListing(folder);
  const int count = NEXT(scandir)(guarded.c_str(), entries, filter, compare);
  if (count > 0 && compare == nullptr && ListingsArranged())
    ArrangeEntries(folder, std::span(*entries, count));
  Raw(SYS_close, folder);
  return count;
}
HOOK_ALIAS(scandir64, scandir);

}  // namespace lockstep::engine::preload
