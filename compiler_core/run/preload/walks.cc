// Hooks for libc's directory walks: nftw, ftw, fts_open and glob. They read directories internally,
// where the readdir hook does not see it. The first two are reimplemented, and the others sorted.

#include <dirent.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "compiler_core/run/preload/directory.h"
#include "compiler_core/run/preload/file_status.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/paths.h"

namespace lockstep::engine::preload {
namespace {

// A folder that the walk is inside.
struct Ancestor {
  dev_t device;
  ino_t inode;
  const Ancestor* parent;
};

bool IsAmong(const struct stat& info, const Ancestor* ancestor) {
  for (; ancestor != nullptr; ancestor = ancestor->parent) {
    if (ancestor->device == info.st_dev && ancestor->inode == info.st_ino) return true;
  }
  return false;
}

// Calls `visit(path, info, type, place)` as nftw would. The opendir and readdir that it uses are
// this library's hooks.
template <typename Visit>
int Walk(char* path, FTW place, int flags, dev_t device, const Ancestor* parent, Visit visit) {
  struct stat info{};
  int type = FTW_F;
  if (StatPath(path, &info, (flags & FTW_PHYS) == 0) != 0) {
    const bool dangling = StatPath(path, &info, /*follow=*/false) == 0;
    if (!dangling && place.level == 0) return -1;
    type = dangling ? FTW_SLN : FTW_NS;
  } else if (S_ISLNK(info.st_mode)) {
    type = FTW_SL;
  }
  if (place.level == 0) device = info.st_dev;
  if ((flags & FTW_MOUNT) != 0 && type != FTW_NS && info.st_dev != device) return 0;
  if (type != FTW_F || !S_ISDIR(info.st_mode)) return visit(path, &info, type, &place);
  // Stop if a symbolic link leads back to a folder that the walk is already in.
  if ((flags & FTW_PHYS) == 0 && IsAmong(info, parent)) return 0;
  const Ancestor here{info.st_dev, info.st_ino, parent};
  DIR* stream = opendir(path);
  if (stream == nullptr) return visit(path, &info, FTW_DNR, &place);

  int result = (flags & FTW_DEPTH) == 0 ? visit(path, &info, FTW_D, &place) : 0;
  const size_t length = strlen(path);
  const size_t base = path[length - 1] == '/' ? length : length + 1;
  for (const dirent* entry = nullptr; result == 0 && (entry = readdir(stream)) != nullptr;) {
    const size_t size = strlen(entry->d_name) + 1;
    if (IsListed(entry->d_name, ". ..") || base + size > PATH_MAX) continue;
    path[base - 1] = '/';
    memcpy(path + base, entry->d_name, size);
    result = Walk(path, {static_cast<int>(base), place.level + 1}, flags, device, &here, visit);
    path[length] = '\0';
  }
  closedir(stream);
  return result == 0 && (flags & FTW_DEPTH) != 0 ? visit(path, &info, FTW_DP, &place) : result;
}

template <typename Visit>
int WalkFrom(const char* top, int flags, Visit visit) {
  char path[PATH_MAX] = {};
  strncpy(path, top, sizeof path - 1);
  for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';) path[--end] = '\0';
  return Walk(path, {static_cast<int>(BaseName(path).data() - path), 0}, flags, 0, nullptr, visit);
}

int CompareEntries(const FTSENT** first, const FTSENT** second) {
  return ListedBefore((*first)->fts_name, (*second)->fts_name) ? -1 : 1;
}

}  // namespace

HOOK(int, nftw, const char* top, int (*visit)(const char*, const struct stat*, int, FTW*),
     int descriptors, int flags) {
  if (!ListingsArranged() || (flags & (FTW_CHDIR | FTW_ACTIONRETVAL)) != 0) {
    return NEXT(nftw, "GLIBC_2.3.3")(GuardedPath(top).c_str(), visit, descriptors, flags);
  }
  return WalkFrom(top, flags, visit);
}
HOOK_ALIAS(nftw64, nftw);

HOOK(int, ftw, const char* top, int (*visit)(const char*, const struct stat*, int),
     int descriptors) {
  if (!ListingsArranged()) return NEXT(ftw)(GuardedPath(top).c_str(), visit, descriptors);
  return WalkFrom(top, 0, [&](const char* path, const struct stat* info, int type, FTW* /*place*/) {
    return visit(path, info, type == FTW_SLN ? FTW_NS : type);
  });
}
HOOK_ALIAS(ftw64, ftw);

HOOK(FTS*, fts_open, char* const* roots, int options,
     int (*compare)(const FTSENT**, const FTSENT**)) {
  // A comparison function would also reorder the roots that the caller gave, so it is only added if
  // there is just one.
  const bool arrange =
      compare == nullptr && ListingsArranged() && roots[0] != nullptr && roots[1] == nullptr;
  return NEXT(fts_open)(roots, options, arrange ? CompareEntries : compare);
}
HOOK_ALIAS(fts64_open, fts_open);

HOOK(int, glob, const char* pattern, int flags, void* on_error, glob_t* found) {
  BeforeGlob(pattern);
  const size_t earlier = (flags & GLOB_APPEND) != 0 ? found->gl_pathc : 0;
  const int result = NEXT(glob, "GLIBC_2.27")(pattern, flags, on_error, found);
  if (result == 0 && (flags & GLOB_NOSORT) != 0 && ListingsArranged()) {
    char** paths = found->gl_pathv + ((flags & GLOB_DOOFFS) != 0 ? found->gl_offs : 0);
    std::sort(paths + earlier, paths + found->gl_pathc, ListedBefore);
  }
  return result;
}
HOOK_ALIAS(glob64, glob);

}  // namespace lockstep::engine::preload
