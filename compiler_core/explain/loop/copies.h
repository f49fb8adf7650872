#pragma once

// Follows a loop's order back to the code that put it into a list.
//
// Code that copies pointers from a set into a worklist, or puts the lower of two first, touches
// none of the objects. The logs then part only in a later loop, which is not at fault. When that
// loop begins, the list holds the pivot in one run where it holds another object in the other. Such
// words are carriers. A hash table has none, since its empty buckets differ too.
//
// 1. Find the carriers in the two states, and group them by their list.
// 2. Repeat both runs, to learn after which logged access each carrier gets its value.
// 3. Take the lists from the oldest on. Repeat one run, step through its instructions from that
//    access on, and replace each carrier with the other run's word as soon as it is written. If
//    the loop then begins as it does in the other run, its order came from those writes.

#include <array>
#include <vector>

#include "compiler_core/explain/loop/frames.h"
#include "compiler_core/explain/loop/memory.h"
#include "compiler_core/explain/loop/pivot.h"

namespace lockstep::engine::explain {

// The carriers of one list, with the first run's values.
using List = std::vector<loop::Carrier>;

// A list holds the same objects in both runs. A word that differs on its own may just be a variable
// of the loop, or one node in a harmless copy of a map.
std::vector<List> FindLists(const std::array<Memory, 2>& states, const PivotPlaces& pivot);

// Where two runs part.
struct LoopStart {
  // The first accesses that differ. Each search ends with its own, as `last`.
  std::array<loop::Search, 2> searches;
  std::array<loop::Access, 2> accesses = {};
  PivotPlaces pivot;
};

// The code that filled the list from which a loop takes its order.
struct Copier {
  // Empty if there is no such list, or its writes could not be followed.
  Stack stack;
  // The order was made earlier still: the code used memcpy alone, or the list lies in the pivot.
  bool has_older_list = false;
};

absl::StatusOr<Copier> FindCopier(const LoopRunner& runner, const LoopStart& start,
                                  std::vector<List> lists);

}  // namespace lockstep::engine::explain
