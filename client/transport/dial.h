#pragma once

#include <string>
#include <string_view>

#include "proto/endpoint.h"

namespace lockstep::client {

struct Credentials {
  std::string token;
  // The file of the authority that signed the server's certificate. Empty: the system's.
  std::string authority;
};

// A port takes TLS, unless it is on loopback and no authority is named. Another user's socket is
// refused. Nothing is sent yet.
absl::StatusOr<Endpoint> Dial(std::string_view address, const Credentials& credentials);

}  // namespace lockstep::client
