#include "cli/opened_check.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/options/suite.h"
#include "client/report/export_file.h"
#include "client/report/wording.h"
#include "client/transport/git.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"

namespace lockstep::cli {
namespace {

std::string RootHere(const v1::Check& check, const Context& context) {
  std::string checkout = CheckoutAround(context.directory);
  std::error_code error;
  // A worktree may lie inside the checkout that it is of.
  const bool is_worktree =
      checkout != check.root() && absl::StrContains(ReadFile(checkout + "/.git").value_or(""),
                                                    check.root() + "/.git/worktrees/");
  if (is_worktree) return checkout;
  if (IsWithin(check.root(), checkout) && IsWithin(context.directory, check.root()))
    return check.root();
  v1::Origin here;
  client::CompleteOrigin(context.directory, context.environment, here);
  const bool is_another_clone =
      !here.repository().empty() && here.repository() == check.request().origin().repository();
  return is_another_clone || !std::filesystem::is_directory(check.root(), error) ? checkout
                                                                                 : check.root();
}

bool HostsDiffer(const v1::Check& check) {
  const auto spans_workers = [&](const v1::Finding& finding) {
    return finding.witnesses_size() == 2 &&
           check.runs(static_cast<int>(finding.witnesses(0))).worker() !=
               check.runs(static_cast<int>(finding.witnesses(1))).worker();
  };
  return check.request().hosts() != 0 && std::ranges::any_of(check.findings(), spans_workers);
}

}  // namespace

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

absl::StatusOr<v1::CheckRequest> RequestHere(const v1::Check& check, const Arguments& arguments,
                                             const Context& context) {
  if (check.runs().empty() || check.root().empty() ||
      (check.request().command().empty() && check.request().source().empty()))
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(), " has no run to repeat"));
  const std::string root = arguments.Value(kTreeFlag.name);
  v1::CheckRequest request = engine::RequestAgain(
      check, root.empty() ? RootHere(check, context) : AbsolutePath(root, context.directory));
  for (const std::string& variable : context.environment) request.add_environment(variable);
  if (check.imported() || !check.submitter().empty() || request.root() != check.root()) {
    std::vector<std::string> command(request.fixed_environment().begin(),
                                     request.fixed_environment().end());
    command.insert(command.end(), request.command().begin(), request.command().end());
    if (!request.source().empty()) command.push_back(request.source());
    context.err << "lockstep: in " +
                       client::OneLine(request.directory() + ", running " + ShellQuote(command)) +
                       "\n";
  }
  client::CheckOptions options{.request = std::move(request)};
  SupplySecrets(check, nullptr, options);
  return std::move(options.request);
}

void SupplySecrets(const v1::Check& check, const Connection* connection,
                   client::CheckOptions& options) {
  const std::vector<std::string> needed = Secrets::NamesIn(CommandText(check.request()));
  if (needed.empty()) return;
  v1::CheckRequest& request = options.request;
  if (const auto suite = client::LoadSuite(check.suite(), request.directory()); suite.ok()) {
    for (std::string& variable :
         SecretsOf(suite->request).VariablesIn(CommandText(suite->request))) {
      options.variables.push_back(variable.substr(0, variable.find('=')));
      if (std::ranges::count(request.environment(), variable) == 0)
        request.add_environment(std::move(variable));
    }
  }
  const bool is_own = connection != nullptr && connection->server().token.empty() &&
                      check.submitter().empty() && !check.imported();
  if (is_own) options.variables.insert(options.variables.end(), needed.begin(), needed.end());
}

absl::Status KeepPlacement(const v1::Check& check, const Connection& connection,
                           v1::CheckRequest& request) {
  const bool is_its_server = connection.is_remote() && !check.imported();
  const bool hosts_differ = HostsDiffer(check);
  if (hosts_differ && !connection.is_remote())
    return absl::FailedPreconditionError(
        absl::StrCat("check ", check.id(),
                     " found that hosts differ, and only a server can compare them again"));
  if (is_its_server && request.needs().empty()) *request.mutable_needs() = check.request().needs();
  if ((is_its_server || hosts_differ) && check.request().hosts() != 0)
    request.set_hosts(check.request().hosts());
  return absl::OkStatus();
}

}  // namespace lockstep::cli
