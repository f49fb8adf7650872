#include "server/store/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/files.h"

namespace lockstep::server {
namespace {

constexpr size_t kLongestName = 64;
// Too many random bytes to guess, so a plain hash without salt is enough.
constexpr size_t kSecretBytes = 24;

absl::StatusOr<v1::Tokens> Select(Store& store, std::string_view rest, SqlValues values) {
  v1::Tokens tokens;
  RETURN_IF_ERROR(store.Read([&](Database& database) {
    return database.Query(
        absl::StrCat("SELECT name, role, created_at, hash IS NULL FROM tokens ", rest), values,
        [&](const SqlRow& row) {
          v1::Token& token = *tokens.add_tokens();
          v1::Token::Role role = v1::Token::ROLE_UNSPECIFIED;
          (void)v1::Token::Role_Parse(row.Bytes(1), &role);
          token.set_name(row.Bytes(0));
          token.set_role(role);
          token.set_created_at(row.Bytes(2));
          token.set_revoked(row.Integer(3) != 0);
        });
  }));
  return tokens;
}

}  // namespace

absl::StatusOr<v1::Token> CreateToken(Store& store, const std::string& name, v1::Token::Role role) {
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains(".-_@", c);
      }))
    return absl::InvalidArgumentError("a token's name takes up to 64 letters, digits and .-_@");
  if (role == v1::Token::ROLE_UNSPECIFIED || !v1::Token::Role_IsValid(role))
    return absl::InvalidArgumentError("a token's role is read, submit, worker or admin");
  v1::Token token;
  token.set_name(name);
  token.set_role(role);
  token.set_secret("lockstep_" + RandomHex(kSecretBytes));
  token.set_created_at(TimeText(absl::Now()));
  RETURN_IF_ERROR(store.Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(
        const int64_t added,
        database.Integer(
            "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?) RETURNING 1",
            {name, v1::Token::Role_Name(role), BlobId(token.secret()), token.created_at()}));
    return added != 0
               ? absl::OkStatus()
               : absl::AlreadyExistsError(absl::StrCat("there is or was a token named ", name));
  }));
  return token;
}

absl::Status RevokeToken(Store& store, std::string_view name) {
  return store.Write([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(
        const int64_t found,
        database.Integer("UPDATE tokens SET hash = NULL WHERE name = ? RETURNING 1", {name}));
    return found != 0 ? absl::OkStatus()
                      : absl::NotFoundError(absl::StrCat("there is no token named ", name));
  });
}

absl::Status DeleteToken(Store& store, std::string_view name) {
  return store.Write([&](Database& database) {
    return database.Execute("DELETE FROM tokens WHERE name = ?", {name});
  });
}

absl::StatusOr<v1::Tokens> ListTokens(Store& store) { return Select(store, "ORDER BY name", {}); }

absl::StatusOr<v1::Token> FindToken(Store& store, std::string_view secret) {
  ASSIGN_OR_RETURN(const v1::Tokens found, Select(store, "WHERE hash = ?", {BlobId(secret)}));
  if (found.tokens().empty()) return absl::UnauthenticatedError("the token is unknown or revoked");
  return found.tokens(0);
}

}  // namespace lockstep::server
