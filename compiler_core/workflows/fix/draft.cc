#include "compiler_core/workflows/fix/draft.h"

#include <filesystem>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/line_diff.h"

namespace lockstep::engine::fix {
namespace {

namespace fs = std::filesystem;

// Empty for a file of the tree.
std::string FolderOf(const std::string& path, const std::string& tree) {
  constexpr std::string_view kInstalled = "-packages/";
  for (const char* kind : {"/site", "/dist"}) {
    const std::string name = absl::StrCat(kind, kInstalled);
    if (const size_t at = path.rfind(name);
        at != std::string::npos && !IsWithin(tree, path.substr(0, at + name.size() - 1)))
      return path.substr(0, at + name.size() - 1);
  }
  if (IsWithin(path, tree)) return "";
  fs::path folder = fs::path(path).parent_path();
  for (std::error_code error;
       folder.has_relative_path() && fs::exists(folder / "__init__.py", error);)
    folder = folder.parent_path();
  return folder;
}

// As git writes it, and patch reads it.
std::string NameInHeader(const std::string& name) {
  if (const std::string escaped = absl::Utf8SafeCEscape(name);
      escaped != name && !absl::StrContains(name, '\''))
    return absl::StrCat("\"", escaped, "\"");
  return absl::StrContains(name, ' ') ? name + "\t" : name;
}

}  // namespace

absl::StatusOr<Workspace> Workspace::Create(const std::string& tree) {
  Workspace workspace;
  workspace.tree_ = tree;
  ASSIGN_OR_RETURN(workspace.scratch_, Scratch::Create(tree, std::random_device()()));
  return workspace;
}

const std::string& Workspace::Original(const std::string& path) {
  const auto [entry, is_new] = originals_.try_emplace(path);
  if (std::error_code error; is_new && fs::is_regular_file(path, error))
    entry->second = ReadFile(path).value_or("");
  return entry->second;
}

const std::string& Workspace::Content(const Draft& draft, const std::string& path) {
  const auto edited = draft.find(path);
  return edited != draft.end() ? edited->second : Original(path);
}

absl::StatusOr<StandIns> Workspace::Write(const Draft& draft) {
  StandIns copies;
  for (const auto& [path, content] : draft) {
    Original(path);
    const std::string& copy = copies[path] = absl::StrCat(scratch_->path(), "/", copies_++);
    RETURN_IF_ERROR(WriteFile(copy, content));
    std::error_code error;
    fs::permissions(copy, fs::status(path, error).permissions(), error);
  }
  return copies;
}

std::string Workspace::Diff(const std::string& path, const std::string& content) {
  const std::string folder = FolderOf(path, tree_);
  const std::string name = fs::path(path).lexically_relative(folder.empty() ? tree_ : folder);
  return absl::StrCat("--- ", NameInHeader("a/" + name), "\n+++ ", NameInHeader("b/" + name), "\n",
                      binary::LineDiff(Original(path), content).Hunks());
}

v1::Fix::File Workspace::Describe(const std::string& path, const std::string& content) {
  v1::Fix::File file;
  const std::string folder = FolderOf(path, tree_);
  file.set_folder(ValidUtf8(folder));
  file.set_path(
      ValidUtf8(fs::path(path).lexically_relative(folder.empty() ? tree_ : folder).string()));
  const std::string patch = Diff(path, content);
  file.set_diff(ValidUtf8(patch));
  const binary::LineDiff diff(Original(path), content);
  Edit whole = diff.edits().front();
  whole.first_end = diff.edits().back().first_end;
  whole.second_end = diff.edits().back().second_end;
  // Lines that are only inserted replace a neighbour, and repeat it.
  if (whole.first_begin == whole.first_end && whole.first_begin != 0) {
    --whole.first_begin;
    --whole.second_begin;
  } else if (whole.first_begin == whole.first_end) {
    ++whole.first_end;
    ++whole.second_end;
  }
  std::string replacement;
  for (size_t line = whole.second_begin; line < std::min(whole.second_end, diff.second().size());
       ++line)
    replacement += diff.second()[line];
  // Text that is not the file's own bytes would be no verified change.
  if (ValidUtf8(replacement) != replacement || file.diff() != patch) return file;
  file.set_first_line(diff.skipped() + whole.first_begin + 1);
  file.set_last_line(diff.skipped() + whole.first_end);
  file.set_replacement(replacement);
  return file;
}

int LineAfter(std::string_view before, std::string_view after, int line) {
  const binary::LineDiff diff(before, after);
  const int start = static_cast<int>(diff.skipped()) + 1;
  int shift = 0;
  for (const Edit& edit : diff.edits()) {
    if (line < start + static_cast<int>(edit.first_begin)) break;
    if (line < start + static_cast<int>(edit.first_end))
      return start + static_cast<int>(edit.second_end) -
             (start + static_cast<int>(edit.first_end) - line);
    shift = static_cast<int>(edit.second_end) - static_cast<int>(edit.first_end);
  }
  return line + shift;
}

std::set<int> NewLines(std::string_view before, std::string_view after) {
  const binary::LineDiff diff(before, after);
  std::set<int> lines;
  for (const Edit& edit : diff.edits()) {
    for (size_t line = edit.second_begin; line < edit.second_end; ++line)
      lines.insert(static_cast<int>(diff.skipped() + line + 1));
  }
  return lines;
}

}  // namespace lockstep::engine::fix
