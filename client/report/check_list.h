#pragma once

// The list of checks, for `lockstep list` and the viewer.
//
// A build through the launcher stores a check for each compile, and the launcher cannot know which
// build it is part of. So builds are inferred: compiles belong together if they come from one user
// and one build folder, with no long pause between them.

#include <span>
#include <string>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep::client {

// One check, or the compiles of one build, newest first.
struct ListEntry {
  bool is_build() const { return !checks[0].compiled().empty(); }

  std::vector<v1::Check> checks;
  // For a build: the innermost folder that holds the working directories of its compiles.
  std::string folder;
};

// `checks` are newest first. A build takes the place of its newest compile.
std::vector<ListEntry> GroupByBuild(std::span<const v1::Check> checks);

// These give lines, each with its line break.
std::string ListHeading();
std::string ListRow(const v1::Check& check);
// Sums a build up, with the worst verdict of its compiles.
std::string BuildRow(const ListEntry& build);

}  // namespace lockstep::client
