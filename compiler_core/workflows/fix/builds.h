#pragma once

// Writes remedies into a build, in the build's own terms.
//
// No build file is understood well enough to be sure of an edit, and none has to be: the next check
// shows whether the remedy arrived. If it did not, the remedy is written in the next of these ways.
//
//     Way         CMake                     make                      A script or a command
//     kSettings   options after project()   CFLAGS and its kin        flags on each call
//     kCalls      -                         flags on each recipe      -
//     kOutside    variables are exported by hand, and flags are described in words
//
// The last way always arrives, since Lockstep then adds the flags to each call itself.

#include <span>
#include <string>
#include <vector>

#include "compiler_core/workflows/fix/draft.h"

namespace lockstep::engine::fix {

enum class Way : uint8_t { kSettings, kCalls, kOutside };

struct BuildRemedy {
  // Equal for remedies that are written alike.
  std::string Key() const;
  // "add -n to each call of gzip".
  std::string Text() const;

  v1::Change change;
  // The absolute path of the unit that needs it, and the tool and stage at fault there.
  std::string unit;
  std::string tool;
  Way way = Way::kSettings;
};

// The remedy of a finding that has a change, split into its arguments and its variables.
std::vector<BuildRemedy> RemediesIn(const v1::Check& check, const v1::Finding& finding);

// CMake's name for the language of a source file, such as "CXX". Empty for any other file.
std::string LanguageOf(std::string_view path);

// A build with remedies.
struct Build {
  Draft draft;
  v1::CheckRequest request;
  std::vector<Directives::Addition> additions;
  // As in v1::Fix.
  std::vector<std::string> commands;
  std::vector<std::string> instructions;
};

// Moves each remedy on to the first way in which it can be written.
Build WithRemedies(const v1::CheckRequest& request, Workspace& workspace, Draft draft,
                   std::span<BuildRemedy> remedies);

}  // namespace lockstep::engine::fix
