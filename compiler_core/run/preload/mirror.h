#pragma once

// Without a mount namespace, a run works in a mirror of the file system: see TreeCopy. The mirror
// holds copies of the tree and of the other folders that the command writes to. Each other entry is
// a symbolic link to the real file, whose target is the entry's own path below the mirror.

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

inline bool InMirror() { return Shared().guarded_tree[0] != '\0'; }

// Resolves `path` as if the mirror were the root folder. Returns true, with the result in
// `resolved`, if the kernel would take `path` to another file.
bool ResolveInMirror(int at, const char* path, bool follow, PathBuffer& resolved);

// For a program that the library cannot follow. If the argument or variable is an absolute path, or
// has one after its first "=", that leads into the mirror, returns true with the new text in
// `turned`.
bool TurnToMirror(const char* word, PathBuffer& turned);

// Whether the absolute path names a real file that the run must not change.
bool IsProtected(std::string_view path);

}  // namespace lockstep::engine::preload
