#include "client/report/fix_report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/secrets.h"
#include "client/report/wording.h"

namespace lockstep::client {

std::string FixReport(const v1::Fix& fix) {
  std::string text =
      absl::StrCat(fix.complete() ? "FIXED" : "NOT_FIXED", "   ", OneLine(fix.summary()), "\n");
  for (const v1::Fix::Outcome& outcome : fix.outcomes()) {
    AddRow(text, outcome.fixed() ? "fixed" : "stays",
           absl::StrCat(outcome.finding(), "\n", outcome.text()));
    for (const std::string& tried : outcome.tried()) AddRow(text, "tried", tried);
  }
  AddRow(text, "by hand", absl::StrJoin(fix.instructions(), "\n"));
  AddRow(text, "run", absl::StrJoin(fix.commands(), "\n"));
  if (!fix.vary().empty())
    AddRow(text, "the rest", absl::StrCat("passes with --vary ", fix.vary()));
  return text;
}

std::string FolderComment(const v1::Fix::File& file, std::string& folder) {
  if (std::exchange(folder, file.folder()) == file.folder()) return "";
  return absl::StrCat("# For patch -p1 in ", OneLine(folder), "\n");
}

std::string PatchOf(const v1::Fix& fix) {
  std::string patch;
  std::string folder;
  for (const v1::Fix::File& file : fix.files())
    absl::StrAppend(&patch, FolderComment(file, folder), file.diff());
  return patch;
}

bool IsExact(const v1::Fix::File& file) {
  return file.first_line() != 0 && Secrets::NamesIn(file.diff() + file.replacement()).empty();
}

bool IsWholeInFiles(const v1::Fix& fix) {
  return fix.complete() && !fix.files().empty() && fix.commands().empty() &&
         fix.instructions().empty() && std::ranges::all_of(fix.files(), [](const auto& file) {
           return file.folder().empty() && IsExact(file);
         });
}

bool MayBeFixed(const v1::Finding& finding) {
  return finding.kind() == v1::Finding::OUTPUT_DIFFERS &&
         (!finding.sites().empty() || finding.has_change());
}

}  // namespace lockstep::client
