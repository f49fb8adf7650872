#pragma once

// Hooks a function of libc only in the processes that need it. LD_PRELOAD would make every process
// pay for the hook, which matters for a function as frequent as memcpy.

#include <string_view>

namespace lockstep::engine::preload {

// Points the imports of `name` at `hook`, in each module that is loaded now, apart from this one.
void RedirectImports(std::string_view name, void* hook);

}  // namespace lockstep::engine::preload
