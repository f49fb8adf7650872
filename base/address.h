#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// unix:PATH or HOST:PORT.
struct Address {
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool is_loopback() const;
  // As gRPC wants it.
  std::string Uri() const;

  // Just one of these two is empty. An IPv6 host keeps its brackets.
  std::string socket;
  std::string host;
  int port = 0;
};

// The file of the authorities that this machine trusts, or else "". The libraries would look where
// the machine that built them had it.
std::string SystemAuthorities();

}  // namespace lockstep
