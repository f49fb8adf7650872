#include "client/address.h"

#include <sys/un.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace lockstep {

absl::StatusOr<std::string> SocketPathOf(std::string_view address) {
  constexpr size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
  std::string_view path = address;
  if (!absl::ConsumePrefix(&path, "unix:") && absl::StrContains(address, ':')) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot use ", address, ": a TCP port would let anyone run commands, since ",
                     "there are no access tokens yet; use unix:PATH"));
  }
  if (path == address || path.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", address, "' is not an address: write unix:PATH"));
  }
  while (path.starts_with("//")) path.remove_prefix(1);
  if (path.size() > kLongestPath) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot use ", address, ": a socket's path can take at most ", kLongestPath, " bytes"));
  }
  return std::string(path);
}

}  // namespace lockstep
