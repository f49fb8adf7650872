#include "client/launcher/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "proto/compile_command.h"

namespace lockstep::client {
namespace {

using v1::File;

constexpr std::array kSystemFolders = {"/usr", "/bin", "/sbin", "/lib", "/lib64",
                                       "/etc", "/dev", "/proc", "/sys"};
constexpr std::array kSearchFlags = {
    "-I", "-isystem", "-iquote", "-idirafter", "--include-path", "--system-include", "-L", "-J"};
constexpr std::array kSearchVariables = {
    "CPATH=", "C_INCLUDE_PATH=", "CPLUS_INCLUDE_PATH=", "LIBRARY_PATH="};
constexpr uint64_t kLargestScanned = 16 << 20;

bool IsWithinAny(std::string_view path, const auto& folders) {
  return std::ranges::any_of(folders,
                             [&](std::string_view folder) { return IsWithin(path, folder); });
}

// Returns the names in quotes or angle brackets on lines that look like include directives.
std::vector<std::string_view> NamesIn(std::string_view text) {
  std::vector<std::string_view> names;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (!line.starts_with('#') && !line.starts_with(".inc") && !line.starts_with("include"))
      continue;
    for (size_t open = 0; (open = line.find_first_of("\"<")) != std::string::npos;) {
      const size_t close = line.find(line[open] == '<' ? '>' : '"', open + 1);
      if (close == std::string::npos) break;
      if (close > open + 1) names.push_back(line.substr(open + 1, close - open - 1));
      line.remove_prefix(close + 1);
    }
  }
  return names;
}

}  // namespace

CompileInputs::CompileInputs(const v1::CompileRequest& request, const std::string& compiler)
    : directory_(request.directory()),
      toolchain_folders_(kSystemFolders.begin(), kSystemFolders.end()),
      project_folders_{CheckoutAround(directory_)} {
  named_folders_.insert(directory_);
  Add(directory_);
  if (!compiler.empty() && request.compiler().empty()) {
    AddFolder(std::string(DirectoryName(Add(Absolute(compiler)).path())));
  } else if (!compiler.empty()) {
    const std::string real = RealPath(compiler);
    if (BaseName(DirectoryName(real)) == "bin")
      toolchain_folders_.emplace_back(DirectoryName(DirectoryName(real)));
  }
  const CompileCommand command(request);
  for (const std::string& file : command.option_files) Add(file);
  for (const std::string& output : command.outputs) AddFolder(std::string(DirectoryName(output)));
  std::vector<std::string> words = command.arguments;
  std::erase_if(words, [&](const std::string& word) {
    return std::ranges::count(command.outputs, Absolute(word)) != 0;
  });
  for (const std::string& variable : request.environment()) {
    if (variable.starts_with("PWD=") && !variable.starts_with("PWD=/proc/"))
      Add(variable.substr(4));
    if (std::ranges::none_of(kSearchVariables,
                             [&](const char* name) { return variable.starts_with(name); }))
      continue;
    for (const std::string_view folder :
         absl::StrSplit(variable.substr(variable.find('=') + 1), ':'))
      words.push_back(absl::StrCat("-I", folder.empty() ? "." : folder));
  }
  ReadArguments(words);
  ScanNewFiles();
}

std::string CompileInputs::Absolute(std::string_view path) const {
  if (absl::ConsumePrefix(&path, "/proc/self/cwd")) return absl::StrCat(directory_, path);
  return path.starts_with('/') ? std::string(path) : absl::StrCat(directory_, "/", path);
}

bool CompileInputs::IsToolchainFile(std::string_view path) const {
  return IsWithinAny(path, toolchain_folders_) && !IsWithinAny(path, project_folders_);
}

void CompileInputs::ReadArguments(const std::vector<std::string>& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const auto* flag = std::ranges::find_if(
        kSearchFlags, [&](const char* each) { return words[i].starts_with(each); });
    if (flag != kSearchFlags.end()) {
      std::string_view folder = absl::StripPrefix(absl::StripPrefix(words[i], *flag), "=");
      if (folder.empty() && i + 1 < words.size()) folder = words[++i];
      AddFolder(Absolute(folder));
      search_folders_.push_back(Absolute(folder));
    } else {
      const bool is_operand = !words[i].starts_with('-');
      const std::string path =
          Absolute(is_operand ? words[i] : words[i].substr(words[i].find_last_of("=,") + 1));
      const File file = Resolve(path, /*follow_last=*/true, [](const File&) {});
      if (file.kind() != File::REGULAR) continue;
      // A source file belongs to the project even if it lies in a system folder such as /usr/src.
      const std::string home = CheckoutAround(std::string(DirectoryName(file.path())));
      if (is_operand && (!IsToolchainFile(home) || IsWithin(home, "/usr/src") ||
                         IsWithin(home, "/usr/local/src")))
        project_folders_.push_back(home);
      AddFolder(std::string(DirectoryName(path)));
      if (!IsToolchainFile(file.path())) Add(path);
    }
  }
}

File CompileInputs::Add(const std::string& path) {
  const auto on_the_way = [&](const File& step) { files_.emplace(step.path(), step); };
  File file = Resolve(path, /*follow_last=*/true, [](const File&) {});
  if (file.kind() == File::ABSENT || file.path() == "/") return file;
  Resolve(path, /*follow_last=*/true, on_the_way);
  if (const auto known = files_.find(file.path());
      known != files_.end() && (known->second.has_content() || file.kind() != File::REGULAR))
    return known->second;
  file.clear_stamp();
  if (file.kind() == File::REGULAR) {
    if (!AddContent(file).ok()) {
      files_.erase(file.path());
      return {};
    }
    unscanned_.push_back(path);
  }
  return files_[file.path()] = file;
}

void CompileInputs::AddFolder(const std::string& path) {
  const std::string real = RealPath(path);
  if (IsToolchainFile(real) || real == "/" || Add(path).kind() != File::FOLDER) return;
  named_folders_.insert(real);
}

void CompileInputs::ScanNewFiles() {
  while (!unscanned_.empty()) {
    const std::string path = std::move(unscanned_.back());
    unscanned_.pop_back();
    std::error_code error;
    if (std::filesystem::file_size(path, error) > kLargestScanned) continue;
    const std::string text = ReadFile(path).value_or("");
    if (absl::StrContains(text, '\0')) continue;
    const auto consider = [&](const std::string& candidate) {
      if (!tried_.insert(candidate).second || access(candidate.c_str(), R_OK) != 0) return;
      const File file = Examine(RealPath(candidate));
      if (file.kind() == File::REGULAR && !IsToolchainFile(file.path())) Add(candidate);
    };
    for (const std::string_view name : NamesIn(text)) {
      if (name.starts_with('/')) consider(std::string(name));
      consider(absl::StrCat(DirectoryName(path), "/", name));
      for (const std::string& folder : search_folders_) consider(absl::StrCat(folder, "/", name));
    }
  }
}

std::vector<const File*> CompileInputs::FalseAssumptions(const FileList& assumed,
                                                         const FactCache& facts) const {
  std::vector<const File*> wrong;
  for (const File& file : assumed) {
    const auto known = files_.find(file.path());
    const bool was_read = known != files_.end() && known->second.has_content();
    if (was_read ? !Agree(file, known->second) : !facts.Holds(file)) wrong.push_back(&file);
  }
  return wrong;
}

absl::Status CompileInputs::Correct(const File& wrong) {
  // A symbolic link in the project may point anywhere. But a path with ".." is judged by where it
  // really leads, so that a server cannot climb out through such a link.
  const std::string path = IsPlainPath(wrong.path()) ? wrong.path() : RealPath(wrong.path());
  if (!IsWithinAny(path, project_folders_) && !IsWithinAny(path, named_folders_))
    return absl::PermissionDeniedError(
        absl::StrCat("it reads ", wrong.path(), ", which lies outside the folders that it names"));
  const File file = Add(wrong.path());
  if (file.kind() == File::FOLDER && wrong.has_content()) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(file.path()));
    for (const std::string& name : names) Add(absl::StrCat(file.path(), "/", name));
  }
  ScanNewFiles();
  return absl::OkStatus();
}

void CompileInputs::FillIn(v1::CompileRequest& request) const {
  request.clear_inputs();
  for (const auto& [path, file] : files_) *request.add_inputs() = file;
  request.mutable_own_folders()->Assign(named_folders_.begin(), named_folders_.end());
}

}  // namespace lockstep::client
