#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler_core/run/supervised.h"

namespace lockstep {

// How this machine can keep runs apart.
struct Isolation {
  // Best first.
  enum class Kind : uint8_t {
    kOverlay,   // A mount namespace, with an overlay on the tree.
    kCopy,      // A mount namespace, with a copy mounted over the tree.
    kSequence,  // No namespace: one run at a time, in a copy at another path.
  };

  std::string_view name() const;
  // Whether what a run writes at `path` goes to a layer. `path` lies outside the tree.
  bool IsLayered(std::string_view path) const;

  Kind kind = Kind::kSequence;
  bool process_namespace = false;
  // The folders that are overlaid, outer ones first.
  std::vector<std::string> layers;
  // Why nothing better could be had. Empty for an overlay.
  std::string reason;
};

absl::StatusOr<Isolation::Kind> ParseIsolation(std::string_view name);

// Finds by trial the best isolation no better than `best`. Layers go on the tree, on `folders`, and
// on whatever else the user can write to, as far as can be.
absl::StatusOr<Isolation> FindIsolation(const RuntimeFiles& runtime, const std::string& scratch,
                                        const std::string& tree,
                                        std::span<const std::string> folders, Isolation::Kind best);

}  // namespace lockstep
