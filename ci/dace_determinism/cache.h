#pragma once

// GT4Py's build cache, as its `dace-determinism` job reads it: ROOT/FOLDER/src/BACKEND/...

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep::ci::dace_determinism {

// How GT4Py 1.2 names a program's folder.
inline constexpr char kKnownPattern[] =
    R"((?P<name>.+)_(?P<fingerprint>[0-9a-f]{16})_(?P<version_id>.+?))"
    R"((?:_(?P<build_context_id>[0-9a-f]{16}))?)";

struct Source {
  // Two digests are equal exactly if the contents are.
  std::string digest;
  std::function<absl::StatusOr<std::string>()> read;
};

// By path below the root. The path of a folder ends in a slash.
using Listing = std::map<std::string, Source>;

// One compiled program's sources, by their paths below its folder.
using Program = std::map<std::string, Source>;

struct Cache {
  // The programs that have sources. One name can have several variants.
  std::multimap<std::string, Program> programs_by_name;
  size_t folders = 0;
};

// Lists the folders in `root`, and what lies in the `src` of each. A missing root is empty.
absl::StatusOr<Listing> ListCache(const std::string& root);

// An error if the pattern is unusable, or a program is for an unknown back end.
absl::StatusOr<Cache> ReadCache(const Listing& listing, const std::string& pattern);

// Asks the GT4Py of an interpreter how it names folders.
absl::StatusOr<std::string> FetchPattern(const std::string& python,
                                         std::span<const std::string> environment);

}  // namespace lockstep::ci::dace_determinism
