#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/run/view.h"

namespace lockstep::engine {

// This variable lists the folders whose real files a command may change, separated by colons.
inline constexpr char kAllowWritesVariable[] = "LOCKSTEP_ALLOW_WRITES";

// How this machine keeps runs apart from each other and from the user's files.
struct Isolation {
  // From best to worst.
  enum class Kind : uint8_t {
    kOverlay,   // A mount namespace, with an overlay on the tree.
    kCopy,      // A mount namespace, with a copy mounted over the tree.
    kSequence,  // No namespace: one run at a time, in a copy at another path, under Landlock.
  };

  std::string_view name() const;
  // Whether `path` lies in one of `allowed`.
  bool Allows(std::string_view path) const;

  Kind kind = Kind::kSequence;
  bool process_namespace = false;
  View view;
  // The folders whose real files the user lets the command change.
  std::vector<std::string> allowed;
  // Why a better kind could not be used. Empty for kOverlay.
  std::string reason;
};

absl::StatusOr<Isolation::Kind> ParseIsolation(std::string_view name);

// Reads the value of kAllowWritesVariable. Links are resolved, and missing folders are left out.
absl::StatusOr<std::vector<std::string>> ParseAllowedFolders(std::string_view list);

}  // namespace lockstep::engine
