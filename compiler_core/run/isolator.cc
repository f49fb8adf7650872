// Chooses the view with which a check starts, and applies the covers from which any view is made.

#include "compiler_core/run/isolator.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/runner.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

using Kind = Isolation::Kind;

constexpr char kSharedMemory[] = "/dev/shm";
// Each overlay costs every run a mount. A folder with more mounts below it, or more entries, than
// these limits leaves them read-only until a run needs to write there.
constexpr size_t kMostOverlaidMounts = 16;
constexpr int kMostOverlaidEntries = 100;
// Limits on the files of a split folder that are copied from the start. The others start read-only.
constexpr off_t kLargestCopiedFile = 256 << 10;
constexpr int kMostCopiedFiles = 200;

// Returns those of `paths` that are writable folders outside the tree, with links resolved. A
// folder sorts before its subfolders.
std::set<std::string> WritableFolders(std::span<const std::string> paths, const std::string& tree) {
  std::set<std::string> folders;
  for (const std::string& path : paths) {
    std::error_code error;
    const std::string folder = std::filesystem::canonical(path, error);
    if (!error && folder != "/" && !IsWithin(folder, tree) && IsWritableFolder(folder))
      folders.insert(folder);
  }
  return folders;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Isolator>> Isolator::Create(IsolatorSettings settings) {
  std::unique_ptr<Isolator> isolator(new Isolator(std::move(settings)));
  const Kind best = isolator->settings_.best;
  Isolation& isolation = isolator->isolation_;
  isolation.kind = best;
  isolation.allowed = isolator->settings_.allowed;
  if (best != Kind::kOverlay) isolation.reason = "that was asked for";
  if (best != Kind::kSequence) {
    absl::Status planned = isolator->PlanWithMounts();
    if (planned.ok()) return isolator;
    if (absl::IsResourceExhausted(planned)) return planned;
    isolation.reason = planned.message();
  }
  RETURN_IF_ERROR(isolator->PlanWithLinks());
  return isolator;
}

absl::Status Isolator::PlanWithMounts() {
  View& view = isolation_.view;
  const std::string& tree = settings_.tree;
  for (const std::string& folder : isolation_.allowed) {
    if (!IsWithin(folder, tree)) view.covers[folder] = Cover::kWritable;
  }
  view.covers[settings_.scratch] = Cover::kWritable;
  // In a check inside a check, the supervisor is itself part of a run, and logs to its folder.
  if (const char* outer_run = getenv(wire::kRunVariable); outer_run != nullptr)
    view.covers[outer_run] = Cover::kWritable;

  view.covers[tree] = Cover::kOverlay;
  if (isolation_.kind == Kind::kCopy) CopyTree(isolation_.reason);
  if (!mounts_.Below(tree).empty()) CopyTree("the tree holds mount points");
  if (!IsOwn(tree)) CopyTree("the tree belongs to another user or group");

  std::vector<std::string> wanted = {"/tmp", "/var/tmp", kSharedMemory};
  wanted.insert(wanted.end(), settings_.folders.begin(), settings_.folders.end());
  for (const std::string& folder : EntriesOf("/")) {
    if (folder != "/proc" && folder != "/sys" && folder != "/dev" && folder != "/run" &&
        mounts_.Below(folder).empty() && !mounts_.MayHang(folder)) {
      wanted.push_back(folder);
    }
  }
  for (const std::string& folder : WritableFolders(wanted, tree)) {
    // In a user namespace, an overlay cannot write below a folder that belongs to another user. A
    // writable folder below such a one needs an overlay of its own.
    const bool has_overlay =
        view.Of(folder) == Cover::kOverlay && !BlocksCopyUp({Attempt::kWrite, folder});
    if (!has_overlay && view.Of(folder) != Cover::kWritable) Overlay(folder);
  }

  isolation_.process_namespace = true;
  if (!Settle().ok()) {
    // A container that masks parts of /proc refuses to mount a new one, which a PID namespace
    // needs.
    isolation_.process_namespace = false;
    RETURN_IF_ERROR(Settle());
  }
  // An overlay would cut sockets and named pipes off from their other ends, so mount the real ones.
  wanted = {tree, "/tmp"};
  wanted.insert(wanted.end(), settings_.folders.begin(), settings_.folders.end());
  const std::set<std::string> searched = WritableFolders(wanted, settings_.scratch);
  for (const std::string& channel : FindChannels(std::vector(searched.begin(), searched.end()))) {
    if (view.IsPrivate(channel)) view.covers[channel] = Cover::kReadOnly;
  }
  return absl::OkStatus();
}

absl::Status Isolator::PlanWithLinks() {
  isolation_.kind = Kind::kSequence;
  isolation_.process_namespace = false;
  View& view = isolation_.view;
  view.covers.clear();
  view.linked = true;
  Copy(settings_.tree);
  std::vector<std::string> wanted = {"/tmp", "/var/tmp"};
  wanted.insert(wanted.end(), settings_.folders.begin(), settings_.folders.end());
  for (const std::string& folder : WritableFolders(wanted, settings_.tree)) {
    if (!isolation_.Allows(folder)) Split(folder);
  }

  // shm_open always uses the real /dev/shm, so that has to stay writable. Only the files that are
  // already there can be protected.
  rules_[kSharedMemory] = Cover::kWritable;
  for (const std::string& entry : EntriesOf(kSharedMemory)) {
    if (!isolation_.Allows(entry) && entry != settings_.scratch) rules_[entry] = Cover::kReadOnly;
  }
  for (const std::string& folder : isolation_.allowed) rules_[folder] = Cover::kWritable;
  if (const char* outer_run = getenv(wire::kRunVariable); outer_run != nullptr)
    rules_[outer_run] = Cover::kWritable;
  view.covers[settings_.scratch] = Cover::kWritable;

  absl::Status tried = Try().status();
  if (!absl::IsFailedPrecondition(tried)) return tried;
  return absl::FailedPreconditionError(absl::StrCat(
      "the command was not run, since nothing would keep it from changing your files: there is no "
      "mount namespace (",
      isolation_.reason, ") and no Landlock (", tried.message(),
      "). Allow user namespaces, or set ", kAllowWritesVariable,
      "=/ to let the command change real files"));
}

Plan Isolator::PlanView(const std::string& copy, const std::set<std::string>& channels,
                        const std::set<std::string>& hidden) const {
  const View& view = isolation_.view;
  auto covers = view.covers;
  for (const std::string& channel : channels) {
    if (!deleted_channels_.contains(channel)) covers.emplace(channel, Cover::kReadOnly);
  }
  for (const auto& [path, rule] : rules_) covers[path] = rule;

  Plan plan{.private_mounts = linked() ? 0U : 1U,
            .landlock = linked() && !isolation_.Allows("/") ? 1U : 0U,
            .hidden = {hidden.begin(), hidden.end()},
            .tree = settings_.tree};
  for (const auto& [path, cover] : covers) {
    if (LiesInAny(path, hidden)) continue;
    if (cover == Cover::kOverlay) plan.mounts.push_back({Mount::kOverlay, path});
    if (cover == Cover::kReadOnly) plan.mounts.push_back({Mount::kReadOnly, path});
    if (cover == Cover::kWritable) plan.mounts.push_back({Mount::kWritable, path});
    if (!linked() && (cover == Cover::kCopy || cover == Cover::kSplit) &&
        (path == "/" || !view.IsCopied(DirectoryName(path)))) {
      plan.mounts.push_back({Mount::kStandIn, path, copy + path});
    }
  }
  return plan;
}

absl::StatusOr<SupervisorReport> Isolator::Try() const {
  const std::string folder = settings_.scratch + "/trial";
  const absl::Cleanup remove = [&] { RemoveTree(folder); };
  RETURN_IF_ERROR(MakeDirectories(folder + "/layers"));
  Plan plan = PlanView("", {}, {});
  std::erase_if(plan.mounts, [](const Mount& mount) { return mount.kind == Mount::kStandIn; });
  plan.first_process_id = isolation_.process_namespace ? 2 : 0;
  return Supervise(settings_.runtime, plan, folder, {}, [] { return false; });
}

absl::Status Isolator::Settle() {
  for (;;) {
    ASSIGN_OR_RETURN(const SupervisorReport trial, Try());
    if (trial.failed_overlays.empty()) return absl::OkStatus();
    for (const std::string& folder : trial.failed_overlays) {
      failed_overlays_.insert(folder);
      if (folder == settings_.tree) {
        CopyTree("no overlay can be mounted on the tree");
      } else if (!mounts_.Below(folder).empty() || folder == kSharedMemory) {
        // A user namespace may not uncover what lies under an inherited mount, so it gets no
        // overlay on a folder with mounts below it. /dev/shm is split at once, because shm_open
        // bypasses the preloaded library and a refused write there would go unnoticed.
        Split(folder);
      } else {
        isolation_.view.covers[folder] = Cover::kReadOnly;
      }
    }
  }
}

void Isolator::Overlay(const std::string& folder) {
  isolation_.view.covers[folder] = Cover::kOverlay;
  // The overlay hides what is mounted below the folder, so that has to be mounted again.
  const std::vector<std::string> points = mounts_.Below(folder);
  for (const std::string& point : points) {
    if (isolation_.view.At(point) || IsWithin(point, settings_.tree)) continue;
    isolation_.view.covers[point] = Cover::kReadOnly;
    if (points.size() <= kMostOverlaidMounts && !mounts_.MayHang(point) && IsWritableFolder(point))
      Overlay(point);
  }
}

void Isolator::Split(const std::string& folder) {
  View& view = isolation_.view;
  if (linked()) return view.SplitDownTo(folder);
  view.covers[folder] = Cover::kSplit;
  int overlays = 0;
  int files = 0;
  for (const std::string& entry : EntriesOf(folder)) {
    if (view.At(entry)) continue;
    struct stat info{};
    const bool known = !mounts_.IsMountPoint(entry) && lstat(entry.c_str(), &info) == 0;
    if (known && (S_ISLNK(info.st_mode) || IsChannel(entry) ||
                  (S_ISREG(info.st_mode) && info.st_size <= kLargestCopiedFile &&
                   ++files <= kMostCopiedFiles))) {
      continue;
    }
    view.covers[entry] = Cover::kReadOnly;
    if (known && folder != "/" && IsWritableFolder(entry) &&
        (HoldsOwnFolder(entry) || ++overlays <= kMostOverlaidEntries)) {
      Overlay(entry);
    }
  }
}

void Isolator::Copy(const std::string& path) {
  View& view = isolation_.view;
  if (linked()) view.SplitDownTo(DirectoryName(path));
  view.ClearBelow(path);
  view.covers[path] = Cover::kCopy;
}

void Isolator::CopyTree(std::string reason) {
  isolation_.kind = Kind::kCopy;
  isolation_.reason = std::move(reason);
  Copy(settings_.tree);
}

bool Isolator::HoldsOwnFolder(const std::string& folder) const {
  return IsWithin(settings_.tree, folder) || IsWithin(settings_.scratch, folder);
}

bool Isolator::CanHide(const std::string& path) const {
  if (!path.starts_with('/') || HoldsOwnFolder(path) || IsWithin(path, settings_.scratch))
    return false;
  if (IsWithin(settings_.runtime.folder, path)) return false;
  if (IsWithin(path, settings_.tree)) return true;
  if (isolation_.Allows(path)) return false;
  return linked() || isolation_.view.IsPrivate(DirectoryName(path));
}

void Isolator::PrepareToHide(const std::string& path) {
  const std::string folder(DirectoryName(path));
  std::error_code error;
  if (linked() && CanHide(path) && std::filesystem::canonical(folder, error) == folder)
    Split(folder);
}

}  // namespace lockstep::engine
