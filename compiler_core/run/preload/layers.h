#pragma once

#include <sys/types.h>

// Emulates the renames and hard links that fail with EXDEV only because of the private view.
//
// Two folders on one file system can be separate mounts inside a run, and an overlay cannot rename
// a folder of its lower layer. The hooks then copy instead. These functions return zero or -errno.

namespace lockstep::engine::preload {

long CopyContent(long from, long to, off_t size);
long CopyAcrossLayers(int from_at, const char* from, int to_at, const char* to);
long MoveAcrossLayers(int from_at, const char* from, int to_at, const char* to);

// Whether `path` is a named pipe from before the run that lies in an overlay. Opening it there
// gives a new pipe, which no process outside the run can reach.
bool IsCutOffPipe(int at, const char* path);

}  // namespace lockstep::engine::preload
