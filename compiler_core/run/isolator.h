#pragma once

// Decides what runs see in place of the user's files.
//
// Every real file is read-only to a run, by its mount or by Landlock. That alone is the protection.
// So that builds still work, the isolator covers the places where they usually write with overlays
// or copies, and finds by trial which of those the machine allows. If a run tries to write anywhere
// else, the isolator widens the view to that place, and the runner starts the run again. Where no
// cover is possible the check ends with an error, since a run that went without a write has not
// done the command's work.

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
  // See Isolation.
  std::vector<std::string> allowed;
  Isolation::Kind best = Isolation::Kind::kOverlay;
};

// Threads may share the const methods. The others must not be called while a run goes on.
class Isolator {
 public:
  // Finds the best isolation no better than `settings.best`. Fails if the machine has no way to
  // protect the user's files.
  static absl::StatusOr<std::unique_ptr<Isolator>> Create(IsolatorSettings settings);

  const Isolation& isolation() const { return isolation_; }

  // The part of a run's plan that makes the view. `copy` is where the run's TreeCopy lies,
  // `channels` are the sockets and pipes in it, and `hidden` is as in RunRequest.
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

  // These lie in isolator.cc.
  absl::Status PlanWithMounts();
  absl::Status PlanWithLinks();
  absl::StatusOr<SupervisorReport> Try() const;
  // Replaces the overlays that cannot be mounted.
  absl::Status Settle();
  void Overlay(const std::string& folder);
  void Split(const std::string& folder);
  void Copy(const std::string& path);
  void CopyTree(std::string reason);
  // Whether `folder` holds the tree or the scratch folder.
  bool HoldsOwnFolder(const std::string& folder) const;

  // These lie in widening.cc.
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
  // Rules for Landlock that are not in the view.
  std::map<std::string, Cover, std::less<>> rules_;
  std::set<std::string> failed_overlays_;
  // Sockets and pipes that the command deletes, and that can therefore not be mounted.
  std::set<std::string> deleted_channels_;
  // By folder, how many of its entries have needed a copy.
  std::map<std::string, int> copied_entries_;
  int widenings_ = 0;
};

}  // namespace lockstep::engine
