#pragma once

// The tap stands in for a known compiler inside a run. It starts with the compiler's arguments,
// switches tracing on or caches off, and then becomes the compiler or ends as the compiler did.

#include <string>
#include <vector>

#include "compiler_core/trace/directives.h"

namespace lockstep::engine {

struct TapCall {
  // The program that was asked for, as it was named, and with links resolved.
  std::string program;
  std::string resolved;
  // With argument 0, as the caller gave it.
  std::vector<std::string> arguments;
  // The run's folder: see trace/wire.h.
  std::string run_folder;
  // The folder that holds the tap and the plugins.
  std::string runtime_folder;
  Directives directives;

  // Replaces this process with `program`, under these arguments and the present environment.
  // A forked child may call it too: what the compiler does still counts as this process's.
  [[noreturn]] void Execute(const std::vector<std::string>& with_arguments) const;
};

// Returns only if it leaves the call as it is.
using Tap = void (*)(const TapCall& call);

// A probe's tap.cc has `const bool kIsRegistered = RegisterTap(...)`. They are tried in any order.
bool RegisterTap(Tap tap) noexcept;
void TryRegisteredTaps(const TapCall& call);

// Comes last, since it has to read a program to know it.
void TapLlvm(TapCall call);

}  // namespace lockstep::engine
