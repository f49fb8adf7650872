#include "client/transport/dial.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/files.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace lockstep::client {
namespace {

absl::Status CheckSocket(const std::string& path, std::string_view address) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0)
    return absl::UnavailableError(FileError("reach the server at", address).message());
  if (!S_ISSOCK(info.st_mode))
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a socket"));
  if (info.st_uid != geteuid() && info.st_uid != 0)
    return absl::PermissionDeniedError(
        absl::StrCat("the socket ", path, " belongs to another user"));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Endpoint> Dial(std::string_view address, const Caller& caller) {
  std::string token = caller.Variable("LOCKSTEP_TOKEN");
  if (const std::string file = caller.Variable("LOCKSTEP_TOKEN_FILE");
      token.empty() && !file.empty()) {
    ASSIGN_OR_RETURN(token, ReadSmallFile(file));
  }
  const std::string authority = caller.Variable("LOCKSTEP_CA");
  ASSIGN_OR_RETURN(const Address parsed, Address::Parse(address));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A host that is switched off does not close its connections, so pings have to detect it.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  Endpoint endpoint{.name = absl::StrCat("the server at ", address)};
  std::shared_ptr<grpc::ChannelCredentials> security = grpc::InsecureChannelCredentials();
  if (!parsed.socket.empty()) {
    RETURN_IF_ERROR(CheckSocket(parsed.socket, address));
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  } else {
    endpoint.token = absl::StripAsciiWhitespace(token);
    if (endpoint.token.size() > 200 || !std::ranges::all_of(endpoint.token, absl::ascii_isgraph))
      return absl::InvalidArgumentError("the token is not one that 'lockstep token create' gave");
    if (!parsed.is_loopback() || !authority.empty()) {
      grpc::SslCredentialsOptions options;
      ASSIGN_OR_RETURN(options.pem_root_certs, authority.empty()
                                                   ? ReadFile(SystemAuthorities()).value_or("")
                                                   : ReadSmallFile(authority));
      security = grpc::SslCredentials(options);
    }
  }
  endpoint.channel = grpc::CreateCustomChannel(parsed.Uri(), security, arguments);
  return endpoint;
}

}  // namespace lockstep::client
