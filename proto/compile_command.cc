#include "proto/compile_command.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "proto/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr size_t kMostOptionFiles = 100;
// The limit for all response files together.
constexpr uintmax_t kMostOptionBytes = 16 << 20;
constexpr std::array kFileFlags = {"-o",
                                   "-MF",
                                   "-MJ",
                                   "-Map",
                                   "--output",
                                   "--output-file",
                                   "--dependency-output",
                                   "--serialize-diagnostics"};
constexpr std::array kFolderFlags = {"-odir", "--output-directory", "--keep-dir", "-keep-dir",
                                     "-J",    "-module-dir"};

void Expand(const Words& words, uintmax_t& room, CompileCommand& command) {
  for (size_t i = 0; i < words.size(); ++i) {
    std::string_view name = words[i];
    bool is_file = absl::ConsumePrefix(&name, "@") ||
                   absl::ConsumePrefix(&name, "--options-file=") ||
                   absl::ConsumePrefix(&name, "-optf=");
    if (!is_file && (name == "--options-file" || name == "-optf") && i + 1 < words.size()) {
      is_file = true;
      name = words[++i];
    }
    const std::string path = fs::path(command.directory) / name;
    if (is_file && std::ranges::count(command.option_files, path) != 0) continue;
    std::error_code error;
    const uintmax_t size = is_file ? fs::file_size(path, error) : 0;
    if (!is_file || command.option_files.size() == kMostOptionFiles || size > room) {
      command.arguments.push_back(words[i]);
      continue;
    }
    room -= size;
    command.option_files.push_back(path);
    Expand(absl::StrSplit(ReadFile(path).value_or(""), absl::ByAnyChar(" \t\r\n\"'"),
                          absl::SkipEmpty()),
           room, command);
  }
}

// Whether `argument` asks the assembler for a listing with `flag`, as "-Wa,-adhln=a.lst" does.
bool NamesListing(std::string_view argument, std::string_view flag) {
  return flag.starts_with("-a") && flag.find_first_not_of("cdghilmns", 2) == std::string::npos &&
         absl::StrContains(argument, absl::StrCat(flag, "="));
}

// Finds the outputs in arguments such as "-o a.o", "-MFa.d", "--output=a.o" and "-Wp,-MD,a.d".
void FindOutputs(CompileCommand& command) {
  const auto add = [&](std::string_view name, const char* end = "") {
    command.outputs.push_back((fs::path(command.directory) / name).string() + end);
  };
  std::string_view previous;
  for (const std::string& argument : command.arguments) {
    std::vector<std::string_view> words = {argument};
    if (argument.starts_with('-')) words = absl::StrSplit(argument, absl::ByAnyChar(",="));
    // As arguments of their own, -MD and -MMD take no value. They do after "-Wp,".
    if (previous.ends_with("MD")) previous = "";
    for (const std::string_view word : words) {
      const std::string_view flag = std::exchange(previous, word);
      if (std::ranges::count(kFileFlags, flag) != 0 || flag == "-MD" || flag == "-MMD") add(word);
      if (NamesListing(argument, flag)) add(word);
      if (std::ranges::count(kFolderFlags, flag) != 0) add(word, "/");
      if (word.starts_with("-J") && word.size() > 2) add(word.substr(2), "/");
      for (const std::string_view prefix : {"-o", "-MF"}) {
        if (word.starts_with(prefix) && word.find_first_of("./") != std::string::npos)
          add(word.substr(prefix.size()));
      }
    }
  }
}

std::string_view StemOf(std::string_view path) {
  return BaseName(path).substr(0, BaseName(path).find('.', 1));
}

}  // namespace

CompileCommand::CompileCommand(const v1::CompileRequest& request) : directory(request.directory()) {
  if (!request.source().empty()) arguments = {request.source()};
  if (uintmax_t room = kMostOptionBytes; !request.command().empty())
    Expand({request.command().begin() + 1, request.command().end()}, room, *this);
  FindOutputs(*this);
}

bool CompileCommand::Names(const std::string& path) const {
  return std::ranges::any_of(outputs, [&](const std::string& output) {
    std::error_code error;
    return (output.ends_with('/') || StemOf(output) == StemOf(path)) &&
           fs::canonical(DirectoryName(output), error) == DirectoryName(path);
  });
}

bool CompileCommand::MayWrite(const std::string& path) const {
  if (!IsPlainPath(path) || absl::StrContains(path + "/", "/.git/")) return false;
  return IsWithin(path, directory) || Names(path);
}

bool IsComparedByEffect(std::string_view variable) {
  // A shell sets "_" to the program that it starts.
  return std::ranges::count(std::array{"PATH", "TMPDIR", "TMP", "TEMP", "TEMPDIR", "PWD", "_"},
                            variable) != 0;
}

std::string DescribeMachine() {
  utsname system{};
  uname(&system);
  return absl::StrCat(system.nodename, " ", system.release, " ", geteuid());
}

}  // namespace lockstep
