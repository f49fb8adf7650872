#include "cli/destinations.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cli/connection.h"
#include "client/report/report_file.h"

namespace lockstep::cli {
namespace {

// Whether two paths name the same file, which need not exist yet. /dev/null never counts.
bool SameFile(const std::string& a, const std::string& b) {
  if (a == "-" || b == "-") return a == b;
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(a, error);
  return !error && resolved != "/dev/null" &&
         resolved == std::filesystem::weakly_canonical(b, error);
}

}  // namespace

absl::Status Destinations::Add(std::string_view path) {
  if (path.empty()) return absl::OkStatus();
  const std::string resolved = Resolve(path);
  if (std::ranges::any_of(paths_, [&](const auto& other) { return SameFile(resolved, other); })) {
    return absl::InvalidArgumentError(
        absl::StrCat("two reports cannot both go to ", resolved == "-" ? "standard output" : path));
  }
  const absl::StatusOr<std::string> database = DatabasePath(arguments_, context_);
  if (database.ok() && SameFile(resolved, *database)) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": it is the database"));
  }
  if (resolved != "-") RETURN_IF_ERROR(client::ValidateReportFile(resolved));
  paths_.push_back(resolved);
  return absl::OkStatus();
}

bool Destinations::takes_standard_output() const {
  return std::ranges::find(paths_, "-") != paths_.end();
}

absl::Status Destinations::Write(std::string_view path, std::string_view content) const {
  const std::string resolved = Resolve(path);
  if (resolved != "-") return client::PublishReport(resolved, content);
  context_.out << content;
  return absl::OkStatus();
}

std::string Destinations::Resolve(std::string_view path) const {
  if (client::IsStandardOutput(path)) return "-";
  return path.starts_with('/') ? std::string(path) : absl::StrCat(context_.directory, "/", path);
}

}  // namespace lockstep::cli
