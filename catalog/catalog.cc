#include "catalog/catalog.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "base/files.h"
#include "base/runtime_files.h"

namespace lockstep {
namespace {

using Listing = std::vector<const Manifest*>;

std::vector<std::string> FoldersOf(std::string_view search_path, const std::string& directory) {
  std::vector<std::string> folders;
  for (const std::string_view entry : absl::StrSplit(search_path, ':', absl::SkipEmpty()))
    folders.push_back(AbsolutePath(entry, directory));
  return folders;
}

bool IsProbe(const std::string& folder) {
  return access((folder + "/probe.toml").c_str(), F_OK) == 0;
}

class Catalog {
 public:
  Catalog() {
    std::error_code error;
    const char* path = getenv(kProbePathVariable);
    own_folders_ = FoldersOf(path != nullptr ? path : "", std::filesystem::current_path(error));
    // A unit test has no installation, and names the built-in probes in its path.
    if (const absl::StatusOr<RuntimeFiles> runtime = RuntimeFiles::Locate(); runtime.ok())
      own_folders_.push_back(runtime->folder + "/probes");
    Load({});
  }

  const Listing& listing() const { return *listing_; }

  std::vector<std::string> Load(std::vector<std::string> folders) {
    const absl::MutexLock lock(mutex_);
    folders.insert(folders.end(), own_folders_.begin(), own_folders_.end());
    const size_t known = manifests_.size();
    std::set<std::string> problems;
    // The probes of a later folder are read first, since each goes in front of the others.
    for (const std::string& folder : std::views::reverse(folders)) {
      if (!problems_.contains(folder) && sealed_) {
        problems.insert(absl::StrCat("the probes in ", folder, " were not loaded, since a server ",
                                     "loads only its operator's outside the sandbox"));
        continue;
      }
      if (!problems_.contains(folder)) problems_[folder] = ReadFolder(folder);
      problems.insert(problems_[folder].begin(), problems_[folder].end());
    }
    if (manifests_.size() != known || listings_.empty()) Publish();
    return {problems.begin(), problems.end()};
  }

  void Seal() {
    const absl::MutexLock lock(mutex_);
    sealed_ = true;
  }

 private:
  // Returns an error message for each probe of the folder that cannot be loaded.
  std::vector<std::string> ReadFolder(const std::string& folder)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::set<std::string, std::greater<>> probes;
    if (IsProbe(folder)) probes.insert(folder);
    for (const std::string& name : ListDirectory(folder).value_or(std::vector<std::string>())) {
      if (std::string inner = absl::StrCat(folder, "/", name); IsProbe(inner))
        probes.insert(std::move(inner));
    }
    if (probes.empty()) return {absl::StrCat("no probe.toml was found in ", folder)};
    std::vector<std::string> problems;
    for (const std::string& probe : probes) {
      if (absl::StatusOr<Manifest> manifest = ReadManifest(probe); manifest.ok()) {
        manifests_.push_front(*std::move(manifest));
      } else {
        problems.push_back(
            absl::StrCat("a probe could not be loaded: ", manifest.status().message()));
      }
    }
    return problems;
  }

  // Makes a new listing. Earlier ones are never freed, since readers take no lock.
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Listing& listing = listings_.emplace_back();
    std::set<std::string> names;
    for (const Manifest& manifest : manifests_) {
      if (names.insert(manifest.name).second) listing.push_back(&manifest);
    }
    std::ranges::stable_sort(listing, std::greater(), &Manifest::priority);
    listing_ = &listing;
  }

  std::vector<std::string> own_folders_;
  std::atomic<const Listing*> listing_ = nullptr;

  absl::Mutex mutex_;
  bool sealed_ ABSL_GUARDED_BY(mutex_) = false;
  // In the order of the path.
  std::deque<Manifest> manifests_ ABSL_GUARDED_BY(mutex_);
  std::deque<Listing> listings_ ABSL_GUARDED_BY(mutex_);
  // The error messages of each folder that has been read.
  std::map<std::string, std::vector<std::string>> problems_ ABSL_GUARDED_BY(mutex_);
};

Catalog& TheCatalog() {
  static auto* const kCatalog = new Catalog;
  return *kCatalog;
}

}  // namespace

std::span<const Manifest* const> Probes() { return TheCatalog().listing(); }

std::vector<std::string> LoadProbes(std::string_view search_path, const std::string& directory) {
  return TheCatalog().Load(FoldersOf(search_path, directory));
}

void SealProbes() { TheCatalog().Seal(); }

std::vector<std::string> Collect(std::vector<std::string> Manifest::* list) {
  std::vector<std::string> all;
  for (const Manifest* probe : Probes())
    all.insert(all.end(), (probe->*list).begin(), (probe->*list).end());
  return all;
}

bool AnyProbeLists(Patterns Manifest::* list, std::string_view text) {
  return std::ranges::any_of(Probes(),
                             [&](const Manifest* probe) { return MatchesAny(probe->*list, text); });
}

bool AnyProbeListsPart(Patterns Manifest::* list, std::string_view path) {
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (AnyProbeLists(list, part)) return true;
  }
  return false;
}

}  // namespace lockstep
