#pragma once

#include <string>

#include "compiler_core/model/observation.h"
#include "compiler_core/trace/content_digest.h"

namespace lockstep::engine {

// Something that a run wrote and that Lockstep has kept.
struct WrittenFile {
  Artifact AsArtifact() const { return {digest.Hex().data(), digest.size, is_link, executable}; }
  bool SameAs(const WrittenFile& other) const { return AsArtifact() == other.AsArtifact(); }

  // The path of the kept copy, in the run's folder.
  std::string location;
  ContentDigest digest;
  // The digest of a symbolic link is that of the path that it holds.
  bool is_link = false;
  bool executable = false;
};

}  // namespace lockstep::engine
