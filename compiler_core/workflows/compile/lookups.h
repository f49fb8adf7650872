#pragma once

// Works out what a compile's result depends on in the file system.
//
// The run had a private view, so this machine's files are still as the run found them. Each path
// that the run looked up becomes a statement about that path, as exact as the lookup was: the
// content of a file that was read; the size, time and permissions of one that was examined; the
// kind of one that was probed; and each folder and link on the way. What the run saw after it had
// changed a path was its own work, and is left out.

#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "compiler_core/workflows/compile/records.h"
#include "proto/compile.pb.h"

namespace lockstep::engine {

// The settings and folders of the traced run.
struct RunSurroundings {
  absl::Time start;
  unsigned umask = 022;
  std::string temporary_folder;
  // Lockstep's own folders, on which no result depends.
  std::string scratch_folder;
  std::string runtime_folder;
};

// Fills `result.assumed`. Sets `incomplete` if the list may lack something.
void AddAssumptions(std::span<const LookupRecord> records, const RunSurroundings& run,
                    v1::CompileResult& result);

// An assumed regular file that has changed since `start`. Empty if there is none.
std::string ChangedInput(const v1::CompileResult& result, absl::Time start);

}  // namespace lockstep::engine
