#pragma once

// Redirects paths when there is no mount namespace.
//
// Such a run works in a mirror of the file system, which TreeCopy builds in the scratch folder. The
// mirror holds copies of the tree and of the other folders that the command writes to. Every other
// entry is a symbolic link to the real file:
//
//     MIRROR/home/me/app     a copy of the tree
//     MIRROR/home/me/data -> /home/me/data
//     MIRROR/usr          -> /usr
//
// The kernel would take an absolute path, or ".." after such a link, to the real files. So the
// hooks resolve each path themselves, as if the mirror were the root folder. This is only there to
// make the command work. Landlock is what protects the real files.

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

inline bool InMirror() { return Shared().guarded_tree[0] != '\0'; }

// Resolves `path` as if the mirror were the root folder. Returns true, with the result in
// `resolved`, if the kernel would take `path` to another file.
bool ResolveInMirror(int at, const char* path, bool follow, PathBuffer& resolved);

// Rewrites an argument or a variable for a program that the library cannot control. If `word` is an
// absolute path, or has one after its first "=", and that path resolves into the mirror, returns
// true with the new text in `turned`. So "--out=/home/me/app/a.o" becomes
// "--out=MIRROR/home/me/app/a.o".
bool TurnToMirror(const char* word, PathBuffer& turned);

// Whether the absolute path names a real file that the run must not change.
bool IsProtected(std::string_view path);

}  // namespace lockstep::engine::preload
