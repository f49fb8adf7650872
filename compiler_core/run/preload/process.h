#pragma once

#include <cstdint>

namespace lockstep::engine::preload {

// Identifies a process in a way that is the same in every run, unlike its process id. It is derived
// from the command line, and seeds the process's random numbers and its clock.
struct ProcessKey {
  uint64_t hash = 0;
  // How many processes ran the same command earlier.
  uint32_t occurrence = 0;
};

const ProcessKey& ThisProcess();
// Makes the key of a new program.
void ChooseKey(char* const* arguments);

// NumberOfProgram (run/control.h) of this process's executable.
uint32_t NumberOfThisProgram();

}  // namespace lockstep::engine::preload
