#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/files.h"

namespace lockstep::client {

// The client's files that a compile may read. The first list is a guess, from the command and from
// what looks like an #include. It only saves rounds: the server says what the compile really looked
// at.
class CompileInputs {
 public:
  // `compiler` is the path of the command's program on this machine, if it has it.
  CompileInputs(const v1::CompileRequest& request, const std::string& compiler);

  // Those of the assumptions that do not hold here.
  std::vector<const v1::File*> Refute(const FileList& assumed) const;

  // Adds what lies here in place of a wrong assumption. Refuses a path that the command gives no
  // reason to send, since a server must not get to choose.
  absl::Status Correct(const v1::File& wrong);

  void FillIn(v1::CompileRequest& request) const;

 private:
  void ReadArguments(const std::vector<std::string>& words);
  // Returns what lies at the end of the path.
  v1::File Add(const std::string& path);
  void AddFolder(const std::string& path);
  void ScanNewFiles();
  bool IsToolchains(std::string_view path) const;
  std::string Absolute(std::string_view path) const;

  const std::string directory_;
  // A worker has its own copy of what lies in the first, unless it is in the second too.
  std::vector<std::string> toolchain_folders_;
  std::vector<std::string> project_folders_;
  std::vector<std::string> search_folders_;
  std::set<std::string> named_folders_;
  // In this order, a folder comes before its files.
  std::map<std::string, v1::File> files_;
  std::vector<std::string> unscanned_;
  std::set<std::string> tried_;
};

}  // namespace lockstep::client
