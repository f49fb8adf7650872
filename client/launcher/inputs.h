#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/launcher/fact_cache.h"
#include "proto/files.h"

namespace lockstep::client {

// The list of this machine's files that is sent with a compile. It starts as a guess, from the
// command line and from lines that look like an #include. The guess only saves round trips: the
// service reports what the compile really looked at, and Correct adds what was missing.
class CompileInputs {
 public:
  // `compiler` is the path of the command's program on this machine, if it has it.
  CompileInputs(const v1::CompileRequest& request, const std::string& compiler);

  // Returns the entries of `assumed` that are not true of this machine's files.
  std::vector<const v1::File*> FalseAssumptions(const FileList& assumed,
                                                const FactCache& facts) const;

  // Adds the real file for a false assumption. Refuses a path outside the project and the folders
  // that the command names, because a server must not be able to ask for any file it likes.
  absl::Status Correct(const v1::File& wrong);

  // Sets the request's `inputs` and `own_folders`.
  void FillIn(v1::CompileRequest& request) const;

 private:
  void ReadArguments(const std::vector<std::string>& words);
  // Adds the file and the folders and links that lead to it. Returns the file that the path
  // resolves to.
  v1::File Add(const std::string& path);
  void AddFolder(const std::string& path);
  void ScanNewFiles();
  bool IsToolchainFile(std::string_view path) const;
  std::string Absolute(std::string_view path) const;

  const std::string directory_;
  // Files in the toolchain's folders are not sent, since a worker has its own copies, unless they
  // are also in one of the project's folders.
  std::vector<std::string> toolchain_folders_;
  std::vector<std::string> project_folders_;
  // The folders of -I and the like, in which included names are looked up.
  std::vector<std::string> search_folders_;
  // The working directory, and the folders outside the toolchain that the command names.
  std::set<std::string> named_folders_;
  // Sorted by path, so that a folder comes before its files.
  std::map<std::string, v1::File> files_;
  // Added files that have not been searched for includes yet.
  std::vector<std::string> unscanned_;
  // Paths that have been considered for an included name.
  std::set<std::string> tried_;
};

}  // namespace lockstep::client
