#pragma once

// Facts about the user's real files, on which the choice of a cover depends.

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace lockstep::engine {

// The mounts of this process, as they were when the object was made.
class MountTable {
 public:
  MountTable();

  bool IsMountPoint(const std::string& path) const { return types_.contains(path); }
  // Whether a program in user space or an automounter serves the mount, which may then hang.
  bool MayHang(const std::string& point) const;
  // The outermost mount points below `folder`.
  std::vector<std::string> Below(const std::string& folder) const;

 private:
  // The file system's type, by mount point.
  std::map<std::string, std::string> types_;
};

// The absolute paths of a folder's entries. Empty if it cannot be listed.
std::vector<std::string> EntriesOf(const std::string& folder);

bool IsWritableFolder(const std::string& path);
// Whether `path` is a Unix socket or a named pipe.
bool IsChannel(const std::string& path);
// Whether the file has the user's own owner and group, or the user is root. A user namespace maps
// only those ids, so an overlay in it cannot change any other file. A missing file counts as the
// user's own.
bool IsOwn(const std::string& path);

struct CopyLimit {
  uint64_t entries = 0;
  uint64_t bytes = 0;
};

// Whether the file or folder is within the limit. It stops looking once the limit is passed.
bool Fits(const std::string& path, CopyLimit limit);

// Returns the Unix sockets that some process has bound, and the named pipes near the top of
// `folders`. "Channel" is the word for both throughout this folder.
std::set<std::string> FindChannels(std::span<const std::string> folders);

}  // namespace lockstep::engine
