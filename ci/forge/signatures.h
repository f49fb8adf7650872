#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep::ci {

// Returns the digest as raw bytes, not in hex.
std::string HmacSha256(std::string_view key, std::string_view message);

// Compares in constant time, so that the timing does not reveal where the two differ.
bool SecretsAreEqual(std::string_view first, std::string_view second);

// A JSON Web Token with these claims, signed with RS256.
absl::StatusOr<std::string> SignedToken(std::string_view claims, std::string_view private_key_pem);

}  // namespace lockstep::ci
