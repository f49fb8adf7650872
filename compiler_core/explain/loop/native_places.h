#pragma once

// Finds the places in native code that belong to two causes: the allocation of memory that is read
// uninitialised, and the locks at which two orders of threads part. Both take x86-64. Where either
// search finds nothing, its result is empty.

#include <string>

#include "compiler_core/explain/cause/causes.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// `cause` is the dimension `memory`. Each heap block has a tag, which stands for the calls that
// allocate it. Blocks whose tags lie below some number get the pattern, and all others zeros. A
// bisection on that number gives a tag whose pattern changes the outcome.
absl::StatusOr<NativeLoop> FindAllocation(Lab& lab, const WatchedJob& watched, const Cause& cause,
                                          const std::string& directory);

// `cause` is the dimension `threads`. Its two runs are repeated with a log of the threads of
// `program`. The candidates are the locks to which threads came in another order, or if there are
// none, the call that started the threads. No run tests which of them is at fault.
absl::StatusOr<NativeLoop> FindPartingOfThreads(Lab& lab, const WatchedJob& watched,
                                                const Cause& cause, std::string_view program,
                                                const std::string& directory);

}  // namespace lockstep::engine::explain
