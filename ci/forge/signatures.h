#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep::ci {

// The raw bytes.
std::string HmacSha256(std::string_view key, std::string_view message);

// In a time that does not tell where they differ.
bool SecretsAreEqual(std::string_view first, std::string_view second);

// A JSON Web Token with these claims, signed with RS256.
absl::StatusOr<std::string> SignedToken(std::string_view claims, std::string_view private_key_pem);

}  // namespace lockstep::ci
