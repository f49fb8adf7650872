#pragma once

#include <span>

#include "compiler_core/probes/probe.h"

namespace lockstep {

// Every probe. Where two recognise a compiler or offer a remedy, the earlier comes first.
std::span<const Probe* const> AllProbes();

// The probe whose compiler the process is, or null.
const Probe* CompilerProbe(const Process& process);

ProbeNeeds NeedsOfAllProbes(const std::string& target);

}  // namespace lockstep
