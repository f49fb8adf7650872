#include "base/address.h"

#include <arpa/inet.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace lockstep {
namespace {

bool IsHost(std::string_view host) {
  const bool bracketed = absl::ConsumePrefix(&host, "[");
  if (bracketed && !absl::ConsumeSuffix(&host, "]")) return false;
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(bracketed ? ":." : ".-_", c);
  });
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  constexpr size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
  Address address;
  if (std::string_view path = text; absl::ConsumePrefix(&path, "unix:") && !path.empty()) {
    while (path.starts_with("//")) path.remove_prefix(1);
    if (path.size() > kLongestPath) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot use ", text, ": a socket's path can take at most ", kLongestPath, " bytes"));
    }
    address.socket = path;
    return address;
  }
  const size_t colon = text.rfind(':');
  address.host = text.substr(0, colon);
  if (colon != std::string::npos && IsHost(address.host) &&
      absl::SimpleAtoi(text.substr(colon + 1), &address.port) && address.port >= 0 &&
      address.port <= 65535)
    return address;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not an address: write unix:PATH or HOST:PORT"));
}

bool Address::is_loopback() const {
  in_addr number{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 && ntohl(number.s_addr) >> 24 == 127);
}

std::string Address::Uri() const {
  if (socket.empty()) return absl::StrCat("dns:///", host, ":", port);
  return "unix:" + PercentEncoded(socket, "/");
}

std::string SystemAuthorities() {
  for (const char* path :
       {static_cast<const char*>(getenv("SSL_CERT_FILE")), "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (path != nullptr && access(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace lockstep
