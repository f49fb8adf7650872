#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/work.pb.h"
#include "server/worker/root_folder.h"

namespace lockstep::server {

// Decides which files and variables of the worker's machine its tasks get, and builds the command
// line of lockstep-sandbox. Threads may share it.
class Sandbox {
 public:
  // The sandbox shows the system's folders, those on the PATH of `environment`, and `toolchains`,
  // but never `secrets`. Runs a trial command to find out whether it works on this machine.
  static absl::StatusOr<std::shared_ptr<const Sandbox>> Create(
      const std::vector<std::string>& environment, const std::vector<std::string>& toolchains,
      const std::vector<std::string>& secrets);

  // Why sandboxing does not work on this machine. Empty if it works.
  const std::string& problem() const { return problem_; }
  const HostView& view() const { return view_; }
  const std::string& search_path() const { return search_path_; }
  // A digest of the variables and visible paths that decide which files a compile finds.
  const std::string& settings() const { return settings_; }

  // Whether a compile here would find the toolchain that the result was made with.
  bool HasToolchainOf(const v1::CompileResult& result) const;

  struct Launch {
    std::vector<std::string> command;
    std::vector<std::string> environment;
  };
  // Returns the command that runs `lockstep ARGUMENT` on the task's files in `root`. Adds the mount
  // points to that folder.
  absl::StatusOr<Launch> Prepare(const std::string& root, const v1::Task& task,
                                 const std::string& argument) const;

 private:
  Sandbox() = default;

  void Show(const std::string& path);
  void ShowSearchPath(std::string_view path, std::string_view home);
  absl::Status TryOut() const;

  HostView view_;
  std::string program_;
  std::string helper_;
  std::string search_path_;
  std::vector<std::string> environment_;
  std::string settings_;
  std::string problem_;
};

}  // namespace lockstep::server
