#pragma once

// Lists a folder's new entries in the order of their creation, if the user's file system would.
//
// tmpfs, XFS and Btrfs list in that order. There, a listing follows the order of parallel jobs, and
// so differs between ordinary reruns. But a run's writes go to another file system, and holding the
// directory order by sorting would hide that difference. So each process appends the names that it
// creates to a journal for their folder, and listings are ordered by that journal.

#include <dirent.h>

#include <span>
#include <string_view>

namespace lockstep::engine::preload {

// Whether the run keeps journals for any folder.
bool KeepsCreationOrder();

// Call this after creating the entry. `path` is absolute.
void NoteCreated(std::string_view path);

// `entries` are those of the open `folder`, sorted by name. Moves the ones that the run created to
// the end, the earliest first.
void ArrangeByCreation(int folder, std::span<dirent*> entries);

}  // namespace lockstep::engine::preload
