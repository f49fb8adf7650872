// The only file that includes cpp-httplib, which is slow to compile.

#include "ci/forge/http.h"

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
// A large body goes at once. The wait for "100 Continue" takes a TLS session ticket for the start
// of an answer, and then never ends if the server ignores the request for one.
#define CPPHTTPLIB_EXPECT_100_THRESHOLD 0
#define CPPHTTPLIB_FORM_URL_ENCODED_PAYLOAD_MAX_LENGTH (25 << 20)
#include "httplib.h"

namespace lockstep::ci {
namespace {

constexpr size_t kLargestDelivery = size_t{25} << 20;
constexpr size_t kLargestAnswer = size_t{64} << 20;
constexpr size_t kThreads = 32;
constexpr std::chrono::seconds kLongestCall(30);

Headers InLowerCase(const httplib::Headers& headers) {
  Headers lower;
  for (const auto& [name, value] : headers) lower[absl::AsciiStrToLower(name)] = value;
  return lower;
}

std::string Variable(const char* name) {
  const char* value = getenv(absl::AsciiStrToLower(name).c_str());
  if (value == nullptr) value = getenv(name);
  return value != nullptr ? value : "";
}

void UseProxy(const std::string& host, httplib::Client& client) {
  for (const std::string_view entry :
       absl::StrSplit(Variable("NO_PROXY"), absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (entry == "*" || ("." + host).ends_with(absl::StrCat(".", absl::StripPrefix(entry, "."))))
      return;
  }
  std::string user;
  std::string password;
  std::string proxy;
  int port = 0;
  if (!RE2::FullMatch(Variable("HTTPS_PROXY"),
                      R"((?:http://)?(?:([^:@]*):([^@]*)@)?([^:/]+):(\d+)/?)", &user, &password,
                      &proxy, &port))
    return;
  client.set_proxy(proxy, port);
  if (!user.empty()) client.set_proxy_basic_auth(user, password);
}

class Listener final : public HttpListener {
 public:
  Listener(std::unique_ptr<httplib::Server> server, int port)
      : server_(std::move(server)), port_(port), thread_([this] { server_->listen_after_bind(); }) {
    server_->wait_until_ready();
  }
  ~Listener() override {
    server_->stop();
    thread_.join();
  }

  int port() const override { return port_; }

 private:
  const std::unique_ptr<httplib::Server> server_;
  const int port_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<HttpMessage> Fetch(const std::string& method, const std::string& url,
                                  const HttpMessage& request) {
  std::string origin;
  std::string host;
  httplib::Request sent;
  if (!RE2::FullMatch(url, R"((https?://(\[[\w:]+\]|[\w.-]+)(?::\d{1,5})?)(/[!-~]*))", &origin,
                      &host, &sent.path))
    return absl::InvalidArgumentError(
        absl::StrCat("'", url, "' is not a URL such as https://host/path"));
  const bool is_loopback = Address{.host = host}.is_loopback();
  if (!is_loopback && !origin.starts_with("https"))
    return absl::InvalidArgumentError(
        absl::StrCat("a token cannot go to ", origin, " without TLS"));
  httplib::Client client(origin);
  client.set_ca_cert_path(SystemAuthorities());
  client.set_connection_timeout(kLongestCall);
  client.set_max_timeout(kLongestCall);
  client.set_payload_max_length(kLargestAnswer);
  client.set_path_encode(false);
  if (!is_loopback) UseProxy(host, client);
  sent.method = method;
  sent.headers = {request.headers.begin(), request.headers.end()};
  sent.body = request.body;
  // The limit on the whole call counts from this, and `send` does not set it.
  sent.start_time_ = std::chrono::steady_clock::now();
  httplib::Result result = client.send(sent);
  if (!result)
    return absl::UnavailableError(
        absl::StrCat("no answer from ", origin, ": ", httplib::to_string(result.error())));
  return HttpMessage{result->status, InLowerCase(result->headers), std::move(result->body)};
}

std::string FormDecoded(const std::string& value) { return httplib::decode_query_component(value); }

absl::StatusOr<std::unique_ptr<HttpListener>> HttpListener::Start(const Address& address,
                                                                  const std::string& certificate,
                                                                  const std::string& key,
                                                                  Handler handler) {
  std::unique_ptr<httplib::Server> server =
      certificate.empty() ? std::make_unique<httplib::Server>()
                          : std::make_unique<httplib::SSLServer>(certificate.c_str(), key.c_str());
  if (!server->is_valid())
    return absl::InvalidArgumentError(absl::StrCat("cannot use ", certificate, " with ", key));
  server->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server->set_payload_max_length(kLargestDelivery);
  // An idle connection would hold a thread.
  server->set_keep_alive_max_count(1);
  // The default would share the port with a second listener.
  server->set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server->Post(".*", [handler = std::move(handler)](const httplib::Request& request,
                                                    httplib::Response& response) {
    const HttpMessage answer = handler({0, InLowerCase(request.headers), request.body});
    response.status = answer.status;
    response.set_content(answer.body, "text/plain");
  });
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  const int port = address.port == 0                          ? server->bind_to_any_port(host)
                   : server->bind_to_port(host, address.port) ? address.port
                                                              : -1;
  if (port < 0)
    return absl::UnknownError(absl::StrCat("cannot listen on ", address.host, ":", address.port));
  return std::make_unique<Listener>(std::move(server), port);
}

}  // namespace lockstep::ci
