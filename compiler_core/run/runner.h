#pragma once

// The boundary between deciding and doing. All code above this header describes the runs that it
// wants as RunRequests, and reads what happened from RunRecords. LocalRunner starts real processes,
// and tests put a function in its place (explain/lab/model_runner.h).

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/variables.h"
#include "compiler_core/model/change.h"
#include "compiler_core/model/written_file.h"
#include "compiler_core/run/conditions.h"
#include "compiler_core/run/races.h"
#include "compiler_core/trace/directives.h"
#include "compiler_core/trace/reports.h"
#include "compiler_core/trace/run_trace.h"

namespace lockstep::engine {

// What to run: the user's command, or one unit of it. Paths are as the user has them.
struct Job {
  std::vector<std::string> command;
  // The file to start, if that is not `command[0]`.
  std::string program;
  std::string directory;
  // The variables that the job sets and removes for itself. No dimension overrides them.
  Variables set;
  std::vector<std::string> unset;
  std::vector<std::string> folders;
  std::map<std::string, std::string> inputs;
  // What the probes are asked in every run of the job.
  Directives directives;
};

// Makes a run part of the search for a loop that follows addresses.
struct LoopTrial {
  loop::Search search;
  // The content of loop::kUndoFile.
  std::string undo;
};

struct RunRecord;

struct RunRequest {
  std::shared_ptr<const Job> job;
  Conditions conditions;
  // Run without Lockstep's hooks, to see whether they cause a failure.
  bool bare = false;
  // What the probes are asked in this run alone. These override the job's.
  Directives directives;
  Change change;
  std::shared_ptr<const LoopTrial> loop_trial;
  // Files and folders that the run does not see, so that the command has to make them again.
  // ninja cannot start without its manifest, so the run sees an outdated copy of a hidden one.
  std::set<std::string> hidden;
  // Calls to other machines fail, so that what is hidden cannot be downloaded again.
  bool offline = false;
  // The dimension file-time ages every input, and not only those in the tree.
  bool ages_all_inputs = false;
  // Each GNU make leaves a list of its targets: see wire::kMakeFolder.
  bool list_make_targets = false;
  // What the command prints is passed on while it runs.
  bool echoes = false;
  // The run may not be wanted, so it must reach nothing outside its view: no older named pipe, no
  // other machine, and no folder that the view would have to be widened for.
  bool tentative = false;
  // For the dimension `leftovers`: a run under the same conditions but for that one, whose files
  // can be the leftovers. Without it, the runner makes such a run first.
  std::shared_ptr<const RunRecord> earlier;
  // The runner's own: see LocalRunner::RunSparingly.
  Dimensions spared;
  // If not empty, a debugger's command line. The debugger starts the job on this process's
  // terminal, and nothing is collected.
  std::vector<std::string> debugger;
};

// What a run did. Destroying the record deletes the run's folder, with all files that were kept.
struct RunRecord {
  RunRecord() = default;
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord();

  bool succeeded() const { return exit_code == 0 || suite_did_its_job; }
  // Its standard error and its standard output, up to 16 MiB of each.
  std::string Printed() const;
  // The path of the kept copy of an artifact. Empty if its content was never seen.
  std::string LocationOf(const FileVersion& file) const;
  // The start and end of the command's standard error, or if that is blank, of its standard output.
  std::string Message() const;
  // Whether a probe has reported the file as an entry of its compiler's cache, which it made cold.
  bool IsCacheEntry(const std::string& path) const;
  // Whether it printed anything to its standard error.
  bool Complained() const;

  Conditions conditions;
  // 128 + N after signal N.
  int exit_code = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  // The names of processes that outlived the command, and were killed before they had finished.
  std::set<std::string> killed;
  // The command tried to read its standard input, which the check had not been given.
  bool read_withheld_input = false;
  // See the fields of these names in Control.
  bool felt_slowness = false;
  bool starved_threads = false;
  Reports reports;
  // The exit code is not zero, but only says that some tests failed or that a shard had none.
  // run/programs.h has the rule.
  bool suite_did_its_job = false;
  // The paths of reports that a test runner wrote. They are no outputs.
  std::set<std::string> logs;
  std::string folder;
  // The environment that the command began with.
  Variables variables;
  // All that the run wrote and did not delete again, by FileVersion::path. "-" is standard output.
  std::map<std::string, WrittenFile> files;
  std::vector<std::string> folders;
  RunTrace trace;
  // Whether job runners started their children without turns (job_order.h), at how many files jobs
  // waited for a turn, and what FindRaces gave.
  bool jobs_were_free = false;
  size_t contested_files = 0;
  std::vector<Race> races;
  double overlap_seconds = 0;
};

using Run = std::shared_ptr<const RunRecord>;

absl::StatusOr<std::string> ReadContent(const WrittenFile& file);

// Whether the absolute `path` is one of `places`, or lies in one.
bool LiesInAny(std::string_view path, const std::set<std::string>& places);

// Carries out runs. Checks and experiments start commands through this interface alone.
class Runner {
 public:
  virtual ~Runner() = default;

  // Returns a record for each request, in order. Several may run at once. A command that fails is
  // no error, and the first error stops the rest.
  virtual absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) = 0;

  // How many runs go at once.
  virtual int width() const = 0;
};

}  // namespace lockstep::engine
