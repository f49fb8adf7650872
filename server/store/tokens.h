#pragma once

// Access tokens. Only their hashes are stored.

#include <string_view>

#include "proto/service.pb.h"
#include "server/store/store.h"

namespace lockstep::server {

absl::StatusOr<v1::Token> CreateToken(Store& store, const std::string& name, v1::Token::Role role);

// The name stays taken, since it owns checks and cache entries.
absl::Status RevokeToken(Store& store, std::string_view name);
// Removes the token and frees its name. Use it only for a token that owns no checks or cache
// entries.
absl::Status DeleteToken(Store& store, std::string_view name);

absl::StatusOr<v1::Tokens> ListTokens(Store& store);

// UNAUTHENTICATED if it is unknown or revoked.
absl::StatusOr<v1::Token> FindToken(Store& store, std::string_view secret);

}  // namespace lockstep::server
