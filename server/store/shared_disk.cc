#include "server/store/shared_disk.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace lockstep::server {
namespace {

using Locks = Disk::Locks;

Locks LocksOf(std::string_view type, const std::set<std::string_view>& options) {
  const auto has = [&](auto... names) { return (options.contains(names) || ...); };
  if (type == "nfs" || type == "nfs4")
    return has("nolock", "local_lock=all", "local_lock=posix") ? Locks::kEachHostAlone
                                                               : Locks::kAllHosts;
  if (type == "lustre") {
    if (has("flock")) return Locks::kAllHosts;
    return has("localflock") ? Locks::kEachHostAlone : Locks::kNone;
  }
  if (type == "gpfs" || type == "ceph") return Locks::kAllHosts;
  // Whether their locks reach other hosts depends on settings that cannot be seen from here.
  constexpr auto kDoubtful = std::to_array<std::string_view>(
      {"cifs", "smb3", "beegfs", "afs", "dvs", "panfs", "fuse.sshfs", "fuse.glusterfs"});
  return std::ranges::count(kDoubtful, type) != 0 ? Locks::kEachHostAlone : Locks::kLocalDisk;
}

}  // namespace

Disk DiskAt(std::string_view path, std::string_view mounts) {
  Disk disk;
  size_t longest = 0;
  for (const std::string_view line : absl::StrSplit(mounts, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    std::string point;
    if (dash - fields.begin() < 6 || fields.end() - dash < 4 ||
        !absl::CUnescape(fields[4], &point) || !IsWithin(path, point) || point.size() < longest)
      continue;
    longest = point.size();
    disk = {std::string(dash[1]), LocksOf(dash[1], absl::StrSplit(dash[3], ','))};
  }
  return disk;
}

Disk DiskOf(const std::string& path) {
  return DiskAt(RealPath(path), ReadFile("/proc/self/mountinfo").value_or(""));
}

absl::Status ClaimForHost(const std::string& database, const Disk& disk, const std::string& host) {
  const std::string place = absl::StrCat("the database ", database, " lies on ", disk.type);
  if (disk.locks == Locks::kNone) {
    return absl::FailedPreconditionError(
        absl::StrCat(place, " with no locks: name one on a local disk with --db"));
  }
  if (disk.locks != Locks::kEachHostAlone) return absl::OkStatus();
  // On all of these file systems, creating a symbolic link sets its content atomically.
  const std::string mark = database + "-host";
  if (symlink(host.c_str(), mark.c_str()) == 0) return absl::OkStatus();
  if (errno != EEXIST) return FileError("create", mark);
  std::error_code error;
  const std::string owner = std::filesystem::read_symlink(mark, error);
  if (owner == host) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(place, ", whose locks do not reach other hosts, and belongs to ", owner,
                   ": use --server, name another with --db, or remove ", mark,
                   " once that host is done with it"));
}

absl::Status GuardSharedDisk(const std::string& database) {
  utsname system{};
  uname(&system);
  const std::string real = RealPath(database);
  return ClaimForHost(real.empty() ? database : real, DiskOf(database), system.nodename);
}

}  // namespace lockstep::server
