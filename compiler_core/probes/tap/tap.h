#pragma once

// The tap is a small program, lockstep-tap, that runs in place of a known compiler inside a run.
//
// The preloaded library starts it instead of any program that a probe.toml lists, with the
// compiler's own arguments. The tap offers the call to each probe's tap function. That function may
// add options, switch tracing on or switch a cache off. It then either executes the compiler, or
// runs it as a child (child.h) and exits as the compiler did. If no function takes the call, the
// tap executes the compiler as it was called.
//
// Tracing must not change the compiler's outputs, messages or exit status.

#include <string>
#include <vector>

#include "compiler_core/trace/directives.h"

namespace lockstep::engine {

struct TapCall {
  // The path of the program as the caller gave it, and the same with its links resolved.
  std::string program;
  std::string resolved;
  // With argument 0, as the caller gave it.
  std::vector<std::string> arguments;
  // The run's folder: see trace/wire.h.
  std::string run_folder;
  // The folder that holds the tap and the plugins.
  std::string runtime_folder;
  Directives directives;

  // Replaces this process with `program`, with these arguments and the present environment. A
  // forked child may call this too. The trace then still attributes what the compiler does to the
  // tap's process.
  [[noreturn]] void Execute(const std::vector<std::string>& with_arguments) const;
};

// A probe's tap function. It returns only if it does not handle the call.
using Tap = void (*)(const TapCall& call);

// A probe's tap.cc registers its function with `const bool kIsRegistered = RegisterTap(...)`. The
// functions are tried in no particular order.
bool RegisterTap(Tap tap) noexcept;
void TryRegisteredTaps(const TapCall& call);

// The tap function of the LLVM probe. It is tried last, since it has to read the program's file to
// recognise it.
void TapLlvm(TapCall call);

}  // namespace lockstep::engine
