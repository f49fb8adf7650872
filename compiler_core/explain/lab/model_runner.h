#pragma once

// For tests: a Runner that starts no process. A function stands in for the compiler, and gives the
// content of the one output, "out".

#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <string>

#include "base/files.h"
#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/run/persona.h"

namespace lockstep::engine::explain {

class ModelRunner : public Runner {
 public:
  // Gets the request, and the environment that a real run of it would have.
  using Model = std::function<std::string(const RunRequest&, const Variables&)>;

  // Every run has `reports`.
  explicit ModelRunner(Model model, Reports reports = {})
      : model_(std::move(model)), reports_(std::move(reports)) {}

  static WatchedJob AsWatchedJob() {
    return {std::make_shared<Job>(),
            [](const RunRecord& run) { return Outputs{{"out", {run.files.at("out")}}}; }};
  }

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override {
    std::vector<Run> runs;
    for (const RunRequest& request : requests) {
      auto run = std::make_shared<RunRecord>();
      run->conditions = request.conditions;
      run->seconds = 1;
      run->reports = reports_;
      ApplyConditions(request.conditions, {.name = "en_US.UTF-8"}, 022, run->variables);
      for (const auto& [name, value] : request.change.variables) run->variables[name] = value;
      const std::string output = model_(request, run->variables);
      WrittenFile& file = run->files["out"] = {.digest = DigestContent(output)};
      file.location = testing::TempDir() + file.digest.Hex().data();
      if (written_.insert(output).second) {
        EXPECT_TRUE(WriteFile(file.location, output).ok());
      }
      runs.push_back(run);
    }
    return runs;
  }
  int width() const override { return 2; }

 private:
  Model model_;
  Reports reports_;
  std::set<std::string> written_;
};

}  // namespace lockstep::engine::explain
