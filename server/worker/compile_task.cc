#include "server/worker/compile_task.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/variables.h"
#include "proto/files.h"
#include "server/worker/root_folder.h"

namespace lockstep::server {
namespace {

// This folder does not exist. It is put first on PATH, so that each search of PATH shows up in the
// trace as a failed lookup in it.
constexpr char kSearchMarker[] = "/lockstep-path";

// Finds the client's compiler on this worker and compares their fingerprints. If the client's path
// does not exist here, the command is changed to use the program of that name on PATH.
absl::Status FindCompiler(v1::CompileRequest& request, const std::string& search_path) {
  if (request.command().empty()) return absl::OkStatus();
  const std::string name(BaseName(request.command(0)));
  std::string found = FindProgram(request.command(0), search_path, request.directory());
  const bool is_elsewhere = found.empty() && !request.compiler().empty();
  if (is_elsewhere) found = FindProgram(name, search_path);
  if (found.empty())
    return absl::NotFoundError(absl::StrCat("program not found: ", request.command(0)));
  if (!request.compiler().empty() && Fingerprint(found) != request.compiler())
    return absl::NotFoundError(
        absl::StrCat("its ", found, " is not the same program as the client's"));
  for (const std::string& helper : request.helpers()) {
    const std::string program = helper.substr(0, helper.find('='));
    if (absl::StrCat(program, "=", Fingerprint(FindProgram(program, search_path))) != helper)
      return absl::NotFoundError(
          absl::StrCat("its ", program, " is not the same program as the client's"));
  }
  if (is_elsewhere) request.set_command(0, found);
  return absl::OkStatus();
}

// Replaces the lookups in kSearchMarker by what each search found.
void ListPrograms(const std::string& search_path, v1::CompileResult& result) {
  for (v1::File& file : std::exchange(*result.mutable_assumed(), {})) {
    if (!IsWithin(file.path(), kSearchMarker)) {
      *result.add_assumed() = std::move(file);
    } else if (const std::string_view name = BaseName(file.path());
               DirectoryName(file.path()) == kSearchMarker && !name.empty()) {
      std::error_code error;
      (*result.mutable_programs())[ValidUtf8(name)] =
          std::filesystem::canonical(FindProgram(name, search_path), error).string();
    }
  }
}

// Sorts the files that the compile looked at into the client's (`assumed`), the worker's
// (`toolchain`) and those that exist only in the sandbox (`sandbox_files`).
void SortAssumptions(const v1::Task& task, v1::CompileResult& result) {
  const v1::CompileRequest& request = task.compile();
  const HostView view{{task.shown().begin(), task.shown().end()},
                      {request.own_folders().begin(), request.own_folders().end()}};
  std::set<std::string_view> given;
  for (const v1::File& file : request.inputs()) given.insert(file.path());
  for (v1::File& file : std::exchange(*result.mutable_assumed(), {})) {
    const std::string path = file.path();
    const bool is_own = std::ranges::any_of(
        view.hidden, [&](const std::string& folder) { return IsWithin(path, folder); });
    const bool is_absent = file.kind() == v1::File::ABSENT;
    if (!given.contains(path) && view.Shows(path)) {
      *result.add_toolchain() = std::move(file);
      continue;
    }
    file.clear_stamp();
    // Listing a folder outside the client's own folders shows the sandbox's entries, not the
    // client's.
    if (file.kind() == v1::File::FOLDER && file.has_content() && !is_own)
      *result.add_sandbox_files() = std::exchange(file, Examine(path));
    if (is_absent && !is_own && IsWithin(path, "/etc")) {
      *result.add_sandbox_files() = std::move(file);
    } else if (is_absent || given.contains(path)) {
      *result.add_assumed() = std::move(file);
    }
  }
}

}  // namespace

absl::StatusOr<engine::Compiled> CompileForClient(const Engine& engine, const v1::Task& task,
                                                  const std::vector<std::string>& environment,
                                                  engine::CheckSink& sink,
                                                  const std::atomic<bool>& cancelled) {
  Variables own = ParseVariables(environment);
  const std::string search_path = own["PATH"];
  own["PATH"] = absl::StrCat(kSearchMarker, ":", search_path);
  v1::CompileRequest request = task.compile();
  // The worker's values win, and the result names those that were read.
  const std::vector<std::string> variables = ListVariables(own);
  request.mutable_unkeyed_environment()->Assign(variables.begin(), variables.end());
  RETURN_IF_ERROR(FindCompiler(request, search_path));
  ASSIGN_OR_RETURN(engine::Compiled compiled, engine.compile(request, sink, cancelled));
  ListPrograms(search_path, compiled.result);
  SortAssumptions(task, compiled.result);
  return compiled;
}

}  // namespace lockstep::server
