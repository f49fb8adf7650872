#pragma once

// Lists a folder's new entries in the order of their creation, where the user's file system would.
//
// tmpfs, XFS and Btrfs list in that order, so there a listing follows the order of parallel jobs
// and differs between plain reruns. A run's writes go to another file system, and sorting its
// listings would hide the difference. So each process appends the names that it creates to a
// journal for their folder, and a listing is arranged by that journal.

#include <dirent.h>

#include <span>
#include <string_view>

namespace lockstep::engine::preload {

// Whether the run keeps journals for any folder.
bool KeepsCreationOrder();

// Comes after the creation of the entry. `path` is absolute.
void NoteCreated(std::string_view path);

// `entries` are those of the open `folder`, sorted by name. Moves the ones that the run created to
// the end, the earliest first.
void ArrangeByCreation(int folder, std::span<dirent*> entries);

}  // namespace lockstep::engine::preload
