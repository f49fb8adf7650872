#pragma once

#include <sys/types.h>

// Folders that are one file system outside a run can be two layers inside it, and an overlay cannot
// rename a folder of its lower layer. These do what the kernel then refuses. They return -errno.

namespace lockstep::engine::preload {

long CopyContent(long from, long to, off_t size);
long CopyAcrossLayers(int from_at, const char* from, int to_at, const char* to);
long MoveAcrossLayers(int from_at, const char* from, int to_at, const char* to);

// Whether `path` is a named pipe from before the run that lies in an overlay. There it is a new
// pipe, whose other end no process outside the run can open.
bool IsCutOffPipe(int at, const char* path);

}  // namespace lockstep::engine::preload
