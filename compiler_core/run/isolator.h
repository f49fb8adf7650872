#pragma once

// Decides what runs see in place of the user's files.
//
// Every real file is read-only to a run, through its mount or through Landlock. The protection
// rests on that alone. To let builds write, the isolator puts a cover (view.h), such as an overlay
// or a copy, on the places where they usually do: the tree, the temporary folders and the writable
// top-level folders. It finds out which covers the machine allows by having the supervisor try
// them.
//
// If a run tries to write anywhere else, the isolator widens the view to that place (widening.cc),
// and the runner starts the run again. If no cover is possible there, the check ends with an error:
// a run that was refused a write has not done the command's work.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/run/isolation.h"
#include "compiler_core/run/real_files.h"
#include "compiler_core/run/supervised.h"

namespace lockstep::engine {

struct IsolatorSettings {
  RuntimeFiles runtime;
  std::string scratch;
  std::string tree;
  // Folders outside the tree that the command is likely to write to.
  std::vector<std::string> folders;
  // The folders whose real files the user lets the command change.
  std::vector<std::string> allowed;
  Isolation::Kind best = Isolation::Kind::kOverlay;
};

// Threads may call the const methods at the same time. The other methods must not be called during
// a run.
class Isolator {
 public:
  // Finds the best isolation no better than `settings.best`. Fails if the machine has no way to
  // protect the user's files.
  static absl::StatusOr<std::unique_ptr<Isolator>> Create(IsolatorSettings settings);

  const Isolation& isolation() const { return isolation_; }

  // Returns the part of a run's plan that sets up the view. `copy` is where the run's TreeCopy
  // lies, `channels` are the Unix sockets and named pipes in that copy, and `hidden` is as in
  // RunRequest.
  Plan PlanView(const std::string& copy, const std::set<std::string>& channels,
                const std::set<std::string>& hidden) const;

  bool CanHide(const std::string& path) const;
  // Has to be called before a run that hides `path`.
  void PrepareToHide(const std::string& path);

  // Whether the attempt failed because of the view, and would have worked without Lockstep.
  bool WasRefused(const Attempt& attempt) const;
  // Changes the view so that the refused attempts can work.
  absl::Status Widen(const std::set<Attempt>& refused);

 private:
  explicit Isolator(IsolatorSettings settings) : settings_(std::move(settings)) {}

  // These are defined in isolator.cc. The first two choose the initial view, with and without a
  // mount namespace.
  absl::Status PlanWithMounts();
  absl::Status PlanWithLinks();
  // Has the supervisor set up the view without running a command.
  absl::StatusOr<SupervisorReport> Try() const;
  // Tries the view, and replaces the overlays that cannot be mounted, until all others can.
  absl::Status Settle();
  void Overlay(const std::string& folder);
  void Split(const std::string& folder);
  void Copy(const std::string& path);
  void CopyTree(std::string reason);
  // Whether `folder` contains the tree or the scratch folder.
  bool HoldsOwnFolder(const std::string& folder) const;

  // These are defined in widening.cc.
  bool BlocksCopyUp(const Attempt& attempt) const;
  bool MissesCopy(const Attempt& attempt) const;
  absl::Status WidenFor(const Attempt& attempt);
  absl::Status FreeMountPoint(const Attempt& attempt);
  absl::Status MakePrivate(const Attempt& attempt);
  bool CanCopy(const std::string& path, CopyLimit limit) const;
  std::string WidestCopyAround(std::string path);
  absl::Status Refusal(const Attempt& attempt, std::string_view why) const;

  bool linked() const { return isolation_.view.linked; }

  const IsolatorSettings settings_;
  const MountTable mounts_;
  Isolation isolation_;
  // Further rules for Landlock, for paths that have no cover in the view.
  std::map<std::string, Cover, std::less<>> rules_;
  std::set<std::string> failed_overlays_;
  // Sockets and pipes that the command deletes. A mount point cannot be deleted, so the real ones
  // cannot be mounted into the view.
  std::set<std::string> deleted_channels_;
  // By folder, how many of its entries have needed a copy.
  std::map<std::string, int> copied_entries_;
  int widenings_ = 0;
};

}  // namespace lockstep::engine
