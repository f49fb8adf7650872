#include "server/rpc/gate.h"

#include <algorithm>
#include <exception>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "server/store/tokens.h"

namespace lockstep::server {
namespace {

using v1::Token;

// A status is sent as metadata, of which clients accept 8 KiB. Escaping can triple each byte.
constexpr size_t kLongestStatusMessage = 2000;

bool Includes(Token::Role held, Token::Role needed) {
  return held == needed || held == Token::ADMIN || (held == Token::SUBMIT && needed == Token::READ);
}

}  // namespace

absl::StatusOr<Caller> Gate::Identify(const grpc::ServerContext& context,
                                      std::initializer_list<Token::Role> roles) const {
  if (is_private_) return Caller();
  const auto header = context.client_metadata().find("authorization");
  std::string_view secret;
  if (header != context.client_metadata().end())
    secret = {header->second.data(), header->second.size()};
  if (!absl::ConsumePrefix(&secret, "Bearer "))
    return absl::UnauthenticatedError(
        "this server needs a token: set LOCKSTEP_TOKEN or LOCKSTEP_TOKEN_FILE");
  ASSIGN_OR_RETURN(const Token token, FindToken(*hub_.store, secret));
  if (std::ranges::any_of(roles, [&](Token::Role role) { return Includes(token.role(), role); }))
    return Caller{token.name(), token.role()};
  if (roles.size() == 0)
    return absl::PermissionDeniedError("only the server's owner can use its files: send a tree");
  return absl::PermissionDeniedError(
      absl::StrCat("the token ", token.name(), " has the role ",
                   absl::AsciiStrToLower(Token::Role_Name(token.role())), ", but this call needs ",
                   absl::AsciiStrToLower(Token::Role_Name(*roles.begin()))));
}

grpc::Status Gate::Serve(const grpc::ServerContext* context,
                         std::initializer_list<Token::Role> roles,
                         absl::FunctionRef<absl::Status(const Caller&)> body) const {
  const absl::StatusOr<Caller> caller = Identify(*context, roles);
  absl::Status status = caller.status();
  if (!caller.ok())
    hub_.log.Write("call refused", {{"peer", context->peer()}, {"reason", status.message()}});
  try {
    if (caller.ok()) status = body(*caller);
  } catch (const std::exception& error) {
    // The standard library throws when memory or threads run out. Other calls should go on.
    status = absl::InternalError(absl::StrCat("internal error: ", error.what()));
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(status.message().substr(0, kLongestStatusMessage))
              .substr(0, kLongestStatusMessage)};
}

}  // namespace lockstep::server
