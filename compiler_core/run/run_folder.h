#pragma once

// Prepares a run's folder: the control block, the hook file and the directives. trace/wire.h lists
// the files.

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "compiler_core/run/job_order.h"
#include "compiler_core/run/persona.h"
#include "compiler_core/run/runner.h"
#include "compiler_core/run/supervised.h"

namespace lockstep::engine {

struct RunSetting {
  std::string folder;
  std::string shown_folder;
  std::string tree;
  std::string shown_tree;
  // See Control::guarded_tree.
  std::string guarded_tree;
  std::string temporary;
  // Whether getpid has to return fake ids, because the run gets no PID namespace.
  bool pretend_process_ids = false;
  // Whether the fake ids are those that a PID namespace would give, so that a debugged run matches
  // the check's. Otherwise they lie above every real id.
  bool as_in_namespace = false;
  Persona persona;
  JobOrder order;
};

// Writes what the run's processes read from its folder. Returns the library to preload.
absl::StatusOr<std::string> WriteRunFolder(const RunSetting& setting, const RunRequest& request,
                                           const RuntimeFiles& runtime);

// The probes' patterns for TemporaryNames::ids.
std::string TemporaryIds();

// What the processes of a finished run have set in its Control.
struct RunFlags {
  bool events_lost = false;
  bool felt_slowness = false;
  bool starved_threads = false;
};
RunFlags ReadFlags(const std::string& folder);

// Removes the files through which a finished run was steered and traced, once they have been read.
void RemovePlumbing(const std::string& folder, const RuntimeFiles& runtime);

}  // namespace lockstep::engine
