#pragma once

// For a tap that runs its compiler as a child, to read the dumps on its standard error.

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/probes/tap/tap.h"

namespace lockstep::engine {

// `error` becomes its standard error. Negative if there can be no child.
pid_t StartCompiler(const TapCall& call, const std::vector<std::string>& arguments, int error);

// Returns the wait status.
int WaitFor(pid_t child);

// Hands its standard error to `read`, piece by piece. Returns its wait status, or nothing if it
// could not start, or was stopped because `read` returned false.
std::optional<int> RunReadingErrors(const TapCall& call, const std::vector<std::string>& arguments,
                                    const std::function<bool(std::string_view)>& read);

// Prints the compiler's own messages. A crash report lists the arguments; `options` are taken out.
void PassOn(std::string messages, const std::vector<std::string>& options);

// Ends this process as the compiler ended.
[[noreturn]] void EndAs(int status, bool signal_as_code);

}  // namespace lockstep::engine
