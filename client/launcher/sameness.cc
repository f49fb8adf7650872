#include "client/launcher/sameness.h"

#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "proto/compile_command.h"
#include "proto/files.h"

namespace lockstep::client {
namespace {

std::map<std::string, std::string> ByName(const auto& variables) {
  std::map<std::string, std::string> values;
  for (const std::string& variable : variables) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(variable, absl::MaxSplits('=', 1));
    // A script calls the function that bash exports as BASH_FUNC_name%% by its name.
    values.emplace(ValidUtf8(absl::StripSuffix(absl::StripPrefix(parts.first, "BASH_FUNC_"), "%%")),
                   parts.second);
  }
  return values;
}

// Whether this machine has the same file as the worker had.
bool HoldsHere(v1::File file, const FactCache& facts) {
  // The linker's cache differs between any two machines. The libraries that it lists are compared
  // instead.
  if (file.path() == "/etc/ld.so.cache") return true;
  // Permissions, and a program's modification time, depend on how and when it was installed.
  file.clear_permissions();
  if (file.executable()) file.clear_modified();
  return facts.Holds(file);
}

}  // namespace

std::string WhyVariablesDiffer(const v1::CompileRequest& request, const v1::CompileResult& result,
                               std::span<const std::string> environment) {
  // Every compile reads variables such as LD_PRELOAD, so an empty list cannot be whole.
  if (result.variables().empty()) return "the server does not say which variables it read";
  std::map<std::string, std::string> own = ByName(environment);
  const std::map<std::string, std::string> sent = ByName(request.environment());
  if (!result.reads_all_variables().empty()) {
    for (const auto& [name, value] : own) {
      if (!sent.contains(name) && !result.variables().contains(name) && !IsComparedByEffect(name))
        return absl::StrCat(result.reads_all_variables(),
                            " may read any variable, and not all are sent");
    }
  }
  own[kMachineVariable] = DescribeMachine();
  for (const auto& [name, digest] :
       std::map(result.variables().begin(), result.variables().end())) {
    const auto value = own.find(name);
    if (digest == (value != own.end() ? BlobId(value->second) : "")) continue;
    if (name == kMachineVariable)
      return absl::StrCat(result.asks_about_machine(), " asks which machine or user it runs on");
    return absl::StrCat("it reads the variable ", name,
                        digest.empty() ? ", which is not sent without --send-env"
                                       : ", which has another value on the server's worker");
  }
  return "";
}

std::string WhyToolchainDiffers(const v1::CompileRequest& request, const v1::CompileResult& result,
                                const std::string& search_path, const FactCache& facts) {
  for (const auto& [name, theirs] : std::map(result.programs().begin(), result.programs().end())) {
    std::error_code error;
    const std::string own = std::filesystem::canonical(
        AbsolutePath(FindProgram(name, search_path, request.directory()), request.directory()),
        error);
    const std::string found = own == request.directory() ? "" : own;
    if (found == theirs) continue;
    return absl::StrCat("the program ", name, " is ", found.empty() ? "missing" : found,
                        " here and ", theirs.empty() ? "missing" : theirs,
                        " on the server's worker");
  }
  for (const FileList* files : {&result.toolchain(), &result.sandbox_files()}) {
    for (const v1::File& file : *files) {
      if (!HoldsHere(file, facts))
        return absl::StrCat(file.path(), " is not the same on the server's worker");
    }
  }
  return "";
}

}  // namespace lockstep::client
