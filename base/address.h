#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// A server's address, written as unix:PATH or HOST:PORT.
struct Address {
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool is_loopback() const;
  // The address as a gRPC target, such as "dns:///host:7000" or "unix:/run/lockstep".
  std::string Uri() const;

  // Exactly one of `socket` and `host` is set. An IPv6 host keeps its brackets.
  std::string socket;
  std::string host;
  int port = 0;
};

// Returns the path of this machine's bundle of CA certificates, or "". The TLS libraries' own
// default is a path on the machine that built them.
std::string SystemAuthorities();

}  // namespace lockstep
