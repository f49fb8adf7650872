#include "client/launcher/fact_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::client {

std::string FactCache::PathOf(std::string_view fact) const {
  return folder_.empty() ? "" : folder_ + "/" + BlobId(fact);
}

bool FactCache::Create(std::string_view fact) const {
  if (folder_.empty() || !MakeDirectories(folder_).ok()) return true;
  const UniqueFd file(open(PathOf(fact).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return file.valid() || errno != EEXIST;
}

bool FactCache::Has(std::string_view fact) const { return access(PathOf(fact).c_str(), F_OK) == 0; }

void FactCache::Add(std::string_view fact) const { Create(fact); }

void FactCache::Remove(std::string_view fact) const { unlink(PathOf(fact).c_str()); }

bool FactCache::Holds(const v1::File& file) const {
  // Hashing a smaller file is as quick as looking it up.
  constexpr uint64_t kSmallestRemembered = 256 << 10;
  if (!file.has_content() || file.size() < kSmallestRemembered) return lockstep::Holds(file);
  const v1::File here = Examine(file.path());
  if (here.stamp() == 0 || here.stamp() == file.stamp()) return lockstep::Holds(file);
  const std::string fact = absl::StrCat(here.stamp(), " has ", absl::StrJoin(file.chunks(), ""));
  if (Has(fact)) return Agree(file, here);
  if (!lockstep::Holds(file)) return false;
  Add(fact);
  return true;
}

bool FactCache::ShouldAnnounce(std::string_view fact) const {
  constexpr absl::Duration kQuietTime = absl::Minutes(10);
  struct stat info{};
  if (Create(fact) || stat(PathOf(fact).c_str(), &info) != 0) return true;
  utimensat(AT_FDCWD, PathOf(fact).c_str(), nullptr, 0);
  return absl::Now() - absl::TimeFromTimespec(info.st_mtim) > kQuietTime;
}

std::string TopicOf(std::string_view message) {
  static constexpr LazyRE2 kLastName = {R"(/[^/\s]*(\s|$))", RE2::Latin1};
  std::string topic(message);
  RE2::GlobalReplace(&topic, *kLastName, R"(/\1)");
  return topic;
}

}  // namespace lockstep::client
