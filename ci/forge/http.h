#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/address.h"

namespace lockstep::ci {

// Names are in lower case.
using Headers = std::map<std::string, std::string>;

struct HttpMessage {
  // Empty if there is none.
  std::string Header(const std::string& name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : "";
  }

  // Of a response.
  int status = 0;
  Headers headers;
  std::string body;
};

// Makes one HTTP request, and follows no redirect. UNAVAILABLE if there is no answer. Plain HTTP is
// allowed only to the loopback interface.
absl::StatusOr<HttpMessage> Fetch(const std::string& method, const std::string& url,
                                  const HttpMessage& request);

// Decodes a value of an application/x-www-form-urlencoded body.
std::string FormDecoded(const std::string& value);

// Takes POST requests of up to 25 MB on any path, on threads of its own, for as long as it exists.
class HttpListener {
 public:
  using Handler = std::function<HttpMessage(const HttpMessage&)>;

  // With TLS if there is a certificate.
  static absl::StatusOr<std::unique_ptr<HttpListener>> Start(const Address& address,
                                                             const std::string& certificate,
                                                             const std::string& key,
                                                             Handler handler);
  virtual ~HttpListener() = default;

  virtual int port() const = 0;
};

}  // namespace lockstep::ci
