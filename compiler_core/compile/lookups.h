#pragma once

#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "proto/compile.pb.h"

namespace lockstep {

// Turns the log of a run that began at `start` into `result.assumed`. The run had a private view,
// so this machine's files are still as it found them. Sets `incomplete` if the list is not whole.
void AddAssumptions(std::string_view log, std::string_view temporary_folder, absl::Time start,
                    v1::CompileResult& result);

// The files of this machine that the run wrote itself, where its view had no private layer.
std::set<std::string> EscapedFiles(std::string_view log, absl::Time start,
                                   absl::FunctionRef<bool(std::string_view)> is_private);

}  // namespace lockstep
