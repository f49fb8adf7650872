#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/connection.h"
#include "client/report/server_report.h"

namespace lockstep::cli {
namespace {

using Stub = v1::AdminService::Stub;

absl::StatusOr<v1::Token> NamedToken(const Arguments& arguments) {
  if (!arguments.operand) return absl::InvalidArgumentError("give the token's name");
  v1::Token token;
  token.set_name(ValidUtf8(*arguments.operand));
  return token;
}

absl::StatusOr<int> Create(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(v1::Token token, NamedToken(arguments));
  v1::Token::Role role = v1::Token::ROLE_UNSPECIFIED;
  if (!v1::Token::Role_Parse(absl::AsciiStrToUpper(arguments.Value("role")), &role))
    return absl::InvalidArgumentError("give --role read, submit, worker or admin");
  token.set_role(role);
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(token, connection.server().Call(&Stub::CreateToken, token));
  context.out << Printable(token.secret()) << "\n";
  return 0;
}

absl::StatusOr<int> Revoke(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const v1::Token token, NamedToken(arguments));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  RETURN_IF_ERROR(connection.server().Call(&Stub::RevokeToken, token).status());
  return 0;
}

absl::StatusOr<int> List(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Tokens tokens,
                   connection.server().Call(&Stub::ListTokens, v1::Empty()));
  context.out << client::TokenReport(tokens);
  return 0;
}

}  // namespace

Command CreateTokenCommand() {
  return {
      .name = "token create",
      .summary = "Make an access token, and print it this once",
      .operand = "NAME",
      .flags = {{"role", "ROLE", "read, submit, worker or admin"},
                kConfigFlag,
                kDatabaseFlag,
                kServerFlag},
      .examples = "  lockstep token create ci --role submit --config server.toml > ci.token\n",
      .run = Create,
  };
}

Command RevokeTokenCommand() {
  return {
      .name = "token revoke",
      .summary = "Revoke a token, with immediate effect",
      .operand = "NAME",
      .flags = {kConfigFlag, kDatabaseFlag, kServerFlag},
      .examples = "  lockstep token revoke ci --config server.toml\n",
      .run = Revoke,
  };
}

Command ListTokensCommand() {
  return {
      .name = "token list",
      .summary = "List the tokens' names and roles",
      .flags = {kConfigFlag, kDatabaseFlag, kServerFlag},
      .examples = "  lockstep token list --config server.toml\n",
      .run = List,
  };
}

}  // namespace lockstep::cli
