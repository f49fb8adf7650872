#include "cli/opened_check.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/report/export_file.h"
#include "proto/messages.h"

namespace lockstep::cli {

absl::StatusOr<OpenedCheck> OpenedCheck::Open(const Arguments& arguments, const Context& context) {
  if (arguments.flags.contains(kFromFileFlag.name)) {
    if (arguments.operand && *arguments.operand != "last")
      return absl::InvalidArgumentError("give an id or --from, not both");
    return Load(arguments.Value(kFromFileFlag.name), context);
  }
  OpenedCheck opened;
  ASSIGN_OR_RETURN(Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(opened.check_, connection.NamedCheck(arguments));
  opened.connection_ = std::move(connection);
  opened.handle_ = absl::StrCat(opened.check_.id());
  return opened;
}

absl::StatusOr<OpenedCheck> OpenedCheck::Load(const std::string& path, const Context& context) {
  auto parts = client::LoadExport(path == "-" ? path : AbsolutePath(path, context.directory));
  OpenedCheck opened;
  if (parts.ok() && !(opened.check_.ParseFromString((*parts)[""]) && IsSound(opened.check_)))
    parts = absl::DataLossError("it holds no finished check");
  if (!parts.ok())
    return absl::Status(parts.status().code(),
                        absl::StrCat("cannot open ", path, ": ", parts.status().message()));
  opened.check_.set_imported(true);
  opened.blobs_ = *std::move(parts);
  opened.handle_ = "--from " + ShellQuote({&path, 1});
  return opened;
}

absl::StatusOr<std::string> OpenedCheck::operator()(std::string_view blob) const {
  if (connection_) return connection_->client->ReadBlob(blob);
  const auto found = blobs_.find(std::string(blob));
  if (found == blobs_.end()) return absl::DataLossError(absl::StrCat("the file lacks blob ", blob));
  return found->second;
}

absl::StatusOr<std::optional<int>> NumberOf(const Arguments& arguments, const Flag& flag,
                                            int least) {
  if (!arguments.flags.contains(flag.name)) return std::nullopt;
  if (int number = 0; absl::SimpleAtoi(arguments.Value(flag.name), &number) && number >= least)
    return number;
  return absl::InvalidArgumentError(
      absl::StrCat("--", flag.name, " takes a whole number from ", least, " on"));
}

absl::StatusOr<int> ChosenFinding(const Arguments& arguments, const v1::Check& check) {
  ASSIGN_OR_RETURN(const std::optional<int> number, NumberOf(arguments, kFindingFlag, 1));
  if (number.value_or(1) <= check.findings_size()) return number.value_or(1) - 1;
  return absl::InvalidArgumentError(
      absl::StrCat("check ", check.id(), " has ", Counted(check.findings_size(), "finding")));
}

}  // namespace lockstep::cli
