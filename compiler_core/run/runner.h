#pragma once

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
  // What the job sets and removes for itself. No dimension overrides it.
  Variables set;
  std::vector<std::string> unset;
  // What earlier steps of the command had made: folders, and files with where a copy lies.
  std::vector<std::string> folders;
  std::map<std::string, std::string> inputs;
  // What the probes are asked in every run of the job.
  Directives directives;
};

struct RunRequest {
  std::shared_ptr<const Job> job;
  Conditions conditions;
  // Without Lockstep's hooks, to see whether they cause a failure.
  bool bare = false;
  // What the probes are asked in this run alone. These override the job's.
  Directives directives;
  Change change;
  // Files and folders that the run does not see, so that the command has to make them again.
  std::set<std::string> hidden;
  // Calls to other machines fail, so that what is hidden cannot be downloaded again.
  bool offline = false;
  // The dimension file-time ages every input, and not only those in the tree.
  bool ages_all_inputs = false;
  // Each GNU make leaves a list of its targets: see wire::kMakeFolder.
  bool list_make_targets = false;
  // A command line that is given the job to start, on this process's terminal. Nothing is
  // collected.
  std::vector<std::string> debugger;
};

// What a run did. Its files last as long as it does.
struct RunRecord {
  RunRecord() = default;
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord();

  bool succeeded() const { return exit_code == 0 || suite_did_its_job; }
  // Its standard error and its standard output, up to 16 MiB of each.
  std::string Printed() const;
  // Where the content lies, if it was kept.
  std::string LocationOf(const FileVersion& file) const;
  // The end of what the command printed: its errors, or if it has none, its output.
  std::string Message() const;

  Conditions conditions;
  // 128 + N after signal N.
  int exit_code = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  // The names of processes that outlived the command, and were killed before they had finished.
  std::set<std::string> killed;
  // It read its standard input, which the check had not been given.
  bool read_withheld_input = false;
  Reports reports;
  // Its exit code only says that some tests failed, or that a shard had none.
  bool suite_did_its_job = false;
  // Reports that a test runner wrote.
  std::set<std::string> logs;
  std::string folder;
  // The environment that it began with.
  Variables variables;
  // All that it wrote and left, by the path as the user has it. "-" is standard output.
  std::map<std::string, WrittenFile> files;
  std::vector<std::string> folders;
  RunTrace trace;
};

using Run = std::shared_ptr<const RunRecord>;

absl::StatusOr<std::string> ReadContent(const WrittenFile& file);

// Whether the absolute `path` is one of `places`, or lies in one.
bool LiesInAny(std::string_view path, const std::set<std::string>& places);

// The one way in which explanations reach the world.
class Runner {
 public:
  virtual ~Runner() = default;

  // Runs them all, some at once. The first error stops the rest.
  virtual absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) = 0;

  // How many runs go at once.
  virtual int width() const = 0;
};

}  // namespace lockstep::engine
