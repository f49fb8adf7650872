#pragma once

// Recognises the files that tools write for their own use.
//
// Logs, caches and the state of build tools are full of times, paths and random names, and nobody
// ships them. They are no outputs unless the user names them. A path given here is relative to the
// tree or another folder that the user chose, since the folders above that are not the command's
// doing.

#include <set>
#include <string>
#include <string_view>

namespace lockstep::engine {

// A log, the state of a build tool such as CMake, ninja or cargo, or a file that a probe lists as
// bookkeeping.
bool IsBookkeeping(std::string_view path);

// A Makefile or build.ninja that CMake, meson or configure generated. `path` is absolute, and
// `written` tells whether the run wrote a given file or folder.
template <typename Written>
bool IsGeneratedBuildFile(const std::string& path, Written written) {
  const size_t slash = path.rfind('/') + 1;
  const std::string folder = path.substr(0, slash);
  return (path.substr(slash) == "Makefile" || path.substr(slash) == "build.ninja") &&
         (written(folder + "CMakeFiles") || written(folder + "meson-private") ||
          written(folder + "config.status") || written(folder + "config.log"));
}

// A file of the test programs that a build tool compiles to learn about the compiler.
bool IsConfigureTest(std::string_view path);

// A list of dependencies for make or ninja, as `-MD` writes.
bool IsDepfile(std::string_view path);

// Whether the path is in a folder that a probe lists as a tool's state, such as one with the tool's
// own precompiled headers.
bool IsInToolState(std::string_view path);

// Whether the path is in the cache of a compiler whose probe makes that cache cold and reports the
// code itself.
bool IsInProbedCache(std::string_view path);

// Whether the path is in such a cache, or in another that is known by name, such as `.cache`.
bool IsInKnownCache(std::string_view path);

// Whether the name of a file or folder says that it is a cache.
bool IsNamedLikeCache(std::string_view name);

// Whether the name looks like one that mktemp or Python's tempfile chose.
bool IsNamedLikeTemporary(std::string_view name);

}  // namespace lockstep::engine
