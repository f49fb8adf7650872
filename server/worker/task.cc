#include "server/worker/task.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/variables.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "proto/files.h"
#include "proto/work.pb.h"
#include "server/worker/compile_task.h"

namespace lockstep::server {
namespace {

using v1::TaskReport;

class PipeSink : public engine::CheckSink {
 public:
  void Report(const v1::Progress& progress) override {
    TaskReport report;
    *report.add_progress() = progress;
    Send(std::move(report)).IgnoreError();
  }

  absl::StatusOr<std::string> Keep(std::string_view content) override {
    std::string id = BlobId(content);
    const absl::MutexLock lock(mutex_);
    if (!sent_.insert(id).second) return id;
    v1::TaskOutput output;
    output.set_blob(content);
    RETURN_IF_ERROR(Write(output));
    return id;
  }

  absl::Status Decided(const v1::Check& check) override {
    TaskReport report;
    report.set_state(TaskReport::DECIDED);
    *report.mutable_check() = check;
    return Send(std::move(report));
  }

  absl::Status Send(TaskReport report) {
    v1::TaskOutput output;
    *output.mutable_report() = std::move(report);
    const absl::MutexLock lock(mutex_);
    return Write(output);
  }

 private:
  static absl::Status Write(const v1::TaskOutput& output) {
    return google::protobuf::util::SerializeDelimitedToFileDescriptor(output, STDOUT_FILENO)
               ? absl::OkStatus()
               : absl::CancelledError("the worker went away");
  }

  absl::Mutex mutex_;
  std::set<std::string> sent_ ABSL_GUARDED_BY(mutex_);
};

// Returns NOT_FOUND if this worker lacks a program that the request needs. Another worker may have
// it.
absl::Status FindNeeds(const v1::CheckRequest& request, const std::string& search_path) {
  for (const std::string& need : request.needs()) {
    if (need != "gpu" && !need.starts_with("arch=") && FindProgram(need, search_path).empty())
      return absl::NotFoundError(absl::StrCat("program not found on PATH: ", need));
  }
  return absl::OkStatus();
}

absl::Status Perform(const Engine& engine, v1::Task& task,
                     const std::vector<std::string>& environment, PipeSink& sink,
                     const std::atomic<bool>& cancelled, TaskReport& report) {
  const std::string search_path = ParseVariables(environment)["PATH"];
  v1::CheckRequest& request = *task.mutable_request();
  RETURN_IF_ERROR(FindNeeds(request, search_path));
  if (task.has_compile()) {
    ASSIGN_OR_RETURN(engine::Compiled compiled,
                     CompileForClient(engine, task, environment, sink, cancelled));
    *report.mutable_compiled() = std::move(compiled.result);
    if (compiled.check) *report.mutable_check() = *std::move(compiled.check);
    return absl::OkStatus();
  }
  request.mutable_environment()->Add(environment.begin(), environment.end());
  if (const absl::Status refusal = engine.validate(request); !refusal.ok()) {
    // A file that is missing from the tree is missing on every worker, so the task fails instead of
    // moving on to another.
    const std::string& start = request.source().empty() && !request.command().empty()
                                   ? request.command(0)
                                   : request.source();
    const std::string path = AbsolutePath(start, request.directory());
    const bool is_trees = request.source().empty()
                              ? absl::StrContains(start, '/') && IsWithin(path, request.root())
                              : access(path.c_str(), F_OK) != 0;
    return is_trees ? absl::InvalidArgumentError(
                          absl::StrCat(refusal.message(), "; was it sent? See --input"))
                    : refusal;
  }
  *report.mutable_check() = task.has_explain()
                                ? engine.explain(task.explain(), request, sink, cancelled)
                                : engine.run(request, sink, cancelled);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunTask(const Engine& engine, const std::vector<std::string>& environment) {
  v1::Task task;
  google::protobuf::io::FileInputStream input(STDIN_FILENO);
  if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(&task, &input, nullptr))
    return absl::InvalidArgumentError("only a worker starts 'lockstep task'");
  static std::atomic<bool> cancelled;
  std::thread([] {
    for (pollfd lifeline{STDIN_FILENO, 0, 0}; poll(&lifeline, 1, -1) <= 0;) {
    }
    cancelled = true;
  }).detach();

  PipeSink sink;
  TaskReport report;
  report.set_state(TaskReport::DONE);
  if (const absl::Status status = Perform(engine, task, environment, sink, cancelled, report);
      !status.ok()) {
    report.set_state(absl::IsNotFound(status) ? TaskReport::UNABLE : TaskReport::FAILED);
    report.set_reason(ValidUtf8(status.message()));
  }
  return sink.Send(std::move(report));
}

}  // namespace lockstep::server
