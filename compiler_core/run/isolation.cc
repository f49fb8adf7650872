#include "compiler_core/run/isolation.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"overlay", "copy", "sequence"};

std::vector<std::string> MountPoints() {
  std::vector<std::string> points;
  const std::string table = ReadFile("/proc/self/mountinfo").value_or("");
  for (const std::string_view line : absl::StrSplit(table, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    if (std::string point; fields.size() > 4 && absl::CUnescape(fields[4], &point)) {
      points.push_back(point);
    }
  }
  return points;
}

// An overlay would hide what is mounted below it.
bool HoldsMounts(const std::string& folder, std::span<const std::string> mount_points) {
  return std::ranges::any_of(mount_points, [&](const std::string& point) {
    return point != folder && IsWithin(point, folder);
  });
}

// A user namespace maps one user and one group, and an overlay cannot copy up what others own.
bool IsOwn(const std::string& folder) {
  struct stat info{};
  return geteuid() == 0 ||
         (stat(folder.c_str(), &info) == 0 && info.st_uid == geteuid() && info.st_gid == getegid());
}

std::vector<std::string> ChooseLayers(const std::string& tree, std::span<const std::string> wanted,
                                      std::span<const std::string> mount_points) {
  std::vector<std::string> candidates = {"/var/tmp", "/dev/shm"};
  candidates.insert(candidates.end(), wanted.begin(), wanted.end());
  for (const std::string& name : ListDirectory("/").value_or(std::vector<std::string>())) {
    // Sockets do not work through an overlay, and /run is where they lie.
    if (name != "proc" && name != "sys" && name != "dev" && name != "run") {
      candidates.push_back("/" + name);
    }
  }
  std::set<std::string> usable;
  for (const std::string& candidate : candidates) {
    std::error_code error;
    const std::string folder = std::filesystem::canonical(candidate, error);
    if (!error && std::filesystem::is_directory(folder, error) && !IsWithin(folder, tree) &&
        access(folder.c_str(), W_OK) == 0 && !HoldsMounts(folder, mount_points)) {
      usable.insert(folder);
    }
  }
  std::vector<std::string> layers;
  for (const std::string& folder : usable) {
    // Root needs no second layer inside a first.
    if (geteuid() != 0 || std::ranges::none_of(layers, [&](const std::string& outer) {
          return IsWithin(folder, outer);
        })) {
      layers.push_back(folder);
    }
  }
  return layers;
}

absl::StatusOr<SupervisorReport> Try(const RuntimeFiles& runtime, const std::string& scratch,
                                     const Isolation& isolation) {
  const std::string folder = scratch + "/trial";
  const absl::Cleanup remove = [&] { RemoveTree(folder); };
  RETURN_IF_ERROR(MakeDirectories(folder + "/layers"));
  const Plan plan{.private_mounts = 1,
                  .layers = isolation.layers,
                  .scratch = scratch,
                  .shown_folder = folder,
                  .first_process_id = isolation.process_namespace ? 2U : 0U};
  return Supervise(runtime, plan, folder, {}, [] { return false; });
}

}  // namespace

std::string_view Isolation::name() const { return kNames[static_cast<size_t>(kind)]; }

bool Isolation::IsLayered(std::string_view path) const {
  return std::ranges::any_of(layers,
                             [&](const std::string& layer) { return IsWithin(path, layer); });
}

absl::StatusOr<Isolation::Kind> ParseIsolation(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Isolation::Kind>(found - kNames.begin());
  return absl::InvalidArgumentError(
      absl::StrCat("LOCKSTEP_ISOLATION is '", name, "': choose overlay, copy or sequence"));
}

absl::StatusOr<Isolation> FindIsolation(const RuntimeFiles& runtime, const std::string& scratch,
                                        const std::string& tree,
                                        std::span<const std::string> folders,
                                        Isolation::Kind best) {
  using Kind = Isolation::Kind;
  Isolation isolation{.kind = best, .process_namespace = true};
  if (best != Kind::kOverlay) isolation.reason = "that was asked for";
  if (best == Kind::kSequence) return Isolation{.reason = isolation.reason};

  const std::vector<std::string> mount_points = MountPoints();
  const auto fall_back_to_copy = [&](std::string reason) {
    isolation.kind = Kind::kCopy;
    isolation.reason = std::move(reason);
  };
  if (HoldsMounts(tree, mount_points)) fall_back_to_copy("the tree holds mount points");
  if (!IsOwn(tree)) fall_back_to_copy("the tree belongs to another user or group");
  isolation.layers = ChooseLayers(tree, folders, mount_points);
  if (isolation.kind == Kind::kOverlay) isolation.layers.push_back(tree);

  absl::StatusOr<SupervisorReport> trial = Try(runtime, scratch, isolation);
  if (!trial.ok()) {
    // Containers that mask parts of /proc refuse a new one.
    isolation.process_namespace = false;
    trial = Try(runtime, scratch, isolation);
  }
  if (absl::IsResourceExhausted(trial.status())) return trial.status();
  if (!trial.ok()) return Isolation{.reason = std::string(trial.status().message())};

  for (const size_t index : trial->failed_layers | std::views::reverse) {
    if (isolation.layers[index] == tree) fall_back_to_copy("no overlay can be mounted on the tree");
    isolation.layers.erase(isolation.layers.begin() + static_cast<ptrdiff_t>(index));
  }
  return isolation;
}

}  // namespace lockstep
