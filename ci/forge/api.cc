#include "ci/forge/api.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/version.h"

namespace lockstep::ci {
namespace {

constexpr int kMostPages = 100;
constexpr size_t kMostRememberedBytes = size_t{32} << 20;
constexpr size_t kLongestQuote = 300;
constexpr absl::Duration kLongestPause = absl::Minutes(70);

absl::StatusCode CodeOf(int status) {
  if (status >= 500 || status == 408 || status == 409) return absl::StatusCode::kUnavailable;
  if (status == 401) return absl::StatusCode::kUnauthenticated;
  if (status == 403) return absl::StatusCode::kPermissionDenied;
  return status == 404 || status == 410 ? absl::StatusCode::kNotFound
                                        : absl::StatusCode::kInvalidArgument;
}

absl::StatusOr<Json> BodyOf(const HttpMessage& response) {
  if (response.body.empty()) return Json();
  absl::StatusOr<Json> body = Json::Parse(response.body);
  return body.ok() ? body
                   : absl::UnavailableError(
                         "the forge's answer is not JSON: is the URL that of its API?");
}

}  // namespace

bool Api::NoteRateLimit(const HttpMessage& response) {
  if (response.status != 403 && response.status != 429) return false;
  int64_t number = 0;
  absl::Duration pause;
  if (absl::SimpleAtoi(response.Header("retry-after"), &number)) {
    pause = absl::Seconds(number);
  } else if (response.Header("x-ratelimit-remaining") == "0" &&
             absl::SimpleAtoi(response.Header("x-ratelimit-reset"), &number)) {
    pause = absl::FromUnixSeconds(number) - absl::Now();
  } else if (response.status == 429 ||
             absl::StrContains(absl::AsciiStrToLower(response.body), "rate limit")) {
    pause = backoff_ = std::max(2 * backoff_, absl::Minutes(1));
  } else {
    return false;
  }
  limited_until_ = absl::Now() + std::clamp(pause, absl::Seconds(1), kLongestPause);
  return true;
}

absl::StatusOr<HttpMessage> Api::Send(const std::string& method, const std::string& path,
                                      HttpMessage request) {
  const auto limited = [&] {
    return absl::UnavailableError(
        absl::StrCat("the forge's rate limit lasts until ", TimeText(limited_until_)));
  };
  if (absl::Now() < limited_until_) return limited();
  const bool reads = method == "GET";
  const auto earlier = reads ? remembered_.find(path) : remembered_.end();
  if (earlier != remembered_.end())
    request.headers["if-none-match"] = earlier->second.Header("etag");
  request.headers["user-agent"] = absl::StrCat("lockstep/", client::kVersion);
  if (!reads) absl::SleepFor(last_write_ + write_gap_ - absl::Now());
  absl::StatusOr<HttpMessage> response = Fetch(method, url_ + path, request);
  if (!reads) last_write_ = absl::Now();
  RETURN_IF_ERROR(response.status());
  if (NoteRateLimit(*response)) return limited();
  if (response->status == 304 && earlier != remembered_.end()) return earlier->second;
  if (response->status / 100 != 2) {
    return absl::Status(CodeOf(response->status),
                        ValidUtf8(absl::StrCat(response->status, " for ", method, " ",
                                               path.substr(0, path.find('?')), ": ",
                                               response->body.substr(0, kLongestQuote))));
  }
  backoff_ = absl::ZeroDuration();
  if (reads && !response->Header("etag").empty()) {
    if ((remembered_bytes_ += path.size() + response->body.size()) > kMostRememberedBytes) {
      remembered_.clear();
      remembered_bytes_ = 0;
    }
    remembered_[path] = *response;
  }
  return response;
}

absl::StatusOr<Json> Api::Call(const std::string& method, const std::string& path, Headers headers,
                               const Json& body) {
  if (body.exists()) headers["content-type"] = "application/json";
  ASSIGN_OR_RETURN(const HttpMessage response,
                   Send(method, path, {0, std::move(headers), body.Serialize()}));
  return BodyOf(response);
}

absl::StatusOr<std::vector<Json>> Api::List(const std::string& path, const Headers& headers,
                                            std::string_view member) {
  constexpr size_t kPageSize = 100;
  std::vector<Json> items;
  // Pages are requested by number and not through the Link header, so that the token is never sent
  // to a URL that a response names.
  for (int page = 1; page <= kMostPages; ++page) {
    ASSIGN_OR_RETURN(const HttpMessage response,
                     Send("GET",
                          absl::StrCat(path, absl::StrContains(path, '?') ? "&" : "?",
                                       "per_page=", kPageSize, "&page=", page),
                          {0, headers}));
    ASSIGN_OR_RETURN(const Json body, BodyOf(response));
    const std::vector<Json> more = (member.empty() ? body : body[member]).Items();
    items.insert(items.end(), more.begin(), more.end());
    // Do not rely on the Link header alone: a full page that came from the cache may since have
    // gained a next page.
    if (more.size() < kPageSize && !absl::StrContains(response.Header("link"), R"(rel="next")"))
      break;
  }
  return items;
}

}  // namespace lockstep::ci
