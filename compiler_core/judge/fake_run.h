#pragma once

// For tests: builds the record of a run by hand, so that no process has to run. The tree is /tree,
// which need not exist, and process 0 is a shell that runs there.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

class FakeRun {
 public:
  FakeRun() {
    trace().tree = trace().shown_tree = "/tree";
    trace().temporary_folder = "/tmp";
    record_->files["-"].digest = DigestContent("");
    Start({"sh", "build.sh"}, kNoIndex);
  }

  RunRecord& record() { return *record_; }
  RunTrace& trace() { return record_->trace; }
  Run Finish() const { return record_; }

  // Adds a process, and returns its index. All processes have to be added before any compile.
  int Start(std::vector<std::string> arguments, int parent = 0) {
    const int index = trace().node_count();
    Process& process = trace().processes.emplace_back();
    process.parent = parent;
    process.program = "/bin/" + arguments[0];
    process.directory = "/tree";
    process.arguments = std::move(arguments);
    if (parent != kNoIndex) trace().processes[parent].children.push_back(index);
    return index;
  }

  // The process reads the artifacts `inputs` and writes a file. Returns the file's index.
  int Write(int process, const std::string& path, const std::string& content,
            const std::vector<int>& inputs = {}) {
    Process& writer = trace().processes[process];
    writer.reads.insert(writer.reads.end(), inputs.begin(), inputs.end());
    return writer.writes.emplace_back(Add({.path = path, .writers = {{process}}}, content));
  }

  void Delete(int process, int file) {
    FileVersion& version = trace().files[file];
    version.survives = false;
    version.retired_by = process;
    record_->files.erase(version.path);
  }

  // Adds an in-process compile to process 0. Its one result is labelled "code" or "cache key".
  InProcessCompile& Compile(const CompiledProgram& program, const std::string& content,
                            FileVersion::Kind kind = FileVersion::Kind::kCode) {
    const std::string label = kind == FileVersion::Kind::kCacheKey ? "cache key" : "code";
    const int file = Add({.path = label + " of " + program.Identity() + " in " + program.test,
                          .writers = {{trace().node_count()}},
                          .kind = kind,
                          .label = label},
                         content);
    trace().compiles.push_back({{.parent = 0, .writes = {file}}, program});
    return trace().compiles.back();
  }

 private:
  int Add(FileVersion version, const std::string& content) {
    version.survives = true;
    version.digest = record_->files[version.path].digest = DigestContent(content);
    const int index = trace().latest[version.path] = static_cast<int>(trace().files.size());
    trace().files.push_back(std::move(version));
    return index;
  }

  std::shared_ptr<RunRecord> record_ = std::make_shared<RunRecord>();
};

}  // namespace lockstep::engine
