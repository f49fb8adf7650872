#include "base/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/crc/crc32c.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "re2/re2.h"

namespace lockstep {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kShortestSecret = 6;
// A fragment of a secret is masked anywhere if it has kShortestPiece bytes. Next to a place where
// text was truncated, kShortestCutPiece bytes are enough.
constexpr size_t kShortestPiece = 12;
constexpr size_t kShortestCutPiece = 4;
constexpr std::string_view kNamelessMarker = "[secret]";

const LazyRE2 kMarker = {R"(\[secret:([\w.-]+)\])", RE2::Latin1};
// Matches a URL's password, or else a token in place of the user's name. Placeholders such as
// "$PASSWORD" do not match.
const LazyRE2 kUrlPassword = {R"(://(?:[^/\s:@\[]*:([^/\s@$`{*\[][^/\s@]*)|([\w-]{20,}))@)",
                              RE2::Latin1};

// Matches the "API_TOKEN=" of an assignment in a command, as make, env, a shell and CMake's -D
// take it. The value that follows is either in quotes, or ends where a shell would end the word.
const LazyRE2 kAssignment = {R"((^|[\s;&|("']|-D)([A-Za-z_]\w*)(?::[A-Z]+)?=)", RE2::Latin1};
const LazyRE2 kValue = {R"re(\\?"([^"$`\\]+)|'([^']+)|([^\s"'$`;&|()\[][^\s"';&|()]*))re",
                        RE2::Latin1};

// These words say that the value is a secret. The weak ones also name ordinary settings, as in
// SORT_KEY=name, AUTH=kerberos and LLVM_PASS=instcombine.
const LazyRE2 kStrongName = {"(?i)TOKEN($|[^I]|I[^SZ])|SECRET|PASSW|PASSPHRASE|CREDENTIAL"};
const LazyRE2 kWeakName = {
    "(?i)AUTH($|[^O]|O[^R]|ORI[SZ]ATION)|(_|API|ACCESS|PRIVATE)KEY(S|\\d+)?($|_)|_PWD$|"
    "PASS$|(^|_)(PAT|JWT|COOKIE|WEBHOOK(_URL)?)$"};
const LazyRE2 kOrdinaryWord = {"(?i)(BY|COM)PASS$"};

bool IsStrongName(std::string_view name) {
  return RE2::PartialMatch(name, *kStrongName) || absl::StrContainsIgnoreCase(name, "API");
}

// Whether a variable with a secret-looking name holds something that is worth masking.
bool IsSecretValue(std::string_view name, const std::string& value) {
  static const LazyRE2 kAboutASecret = {
      "(?i)_(FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|METHOD|MODE|HOST|PROVIDER|HELPER)$"};
  static const LazyRE2 kHarmless = {
      R"((?i)enabled?|disabled?|default|required|optional|always|secret|password|\d{1,7}|)"
      R"([~.]*/\S*\.\w+)"};
  static const LazyRE2 kSetting = {R"([A-Za-z_,-]{1,19}|[a-z]+\d[a-z]+)"};
  if (value.size() < kShortestSecret || RE2::PartialMatch(name, *kAboutASecret) ||
      RE2::FullMatch(value, *kHarmless) ||
      (value.starts_with('/') && access(value.c_str(), F_OK) == 0))
    return false;
  return IsStrongName(name) || !RE2::FullMatch(value, *kSetting);
}

// The names and values of the secrets that one word of a command assigns. `is_script` says that the
// word follows an option such as -c, so that spaces and semicolons in it separate commands.
std::vector<std::pair<std::string, std::string>> SecretsAssignedIn(std::string_view word,
                                                                   bool is_script) {
  std::vector<std::pair<std::string, std::string>> found;
  std::string_view rest = word;
  for (std::string before, name; RE2::FindAndConsume(&rest, *kAssignment, &before, &name);) {
    std::string_view ahead = rest;
    std::string quoted;
    std::string literal;
    std::string bare;
    if (!IsSecretName(name) || !RE2::Consume(&ahead, *kValue, &quoted, &literal, &bare)) continue;
    const bool is_whole_word =
        !is_script && !bare.empty() && word.starts_with(absl::StrCat(before, name));
    const std::string value = is_whole_word ? std::string(rest) : quoted + literal + bare;
    // A macro such as -DSORT_KEY=uint32_t, or `token=lexer` in a program, is ordinary code.
    const bool is_lower_case = name != absl::AsciiStrToUpper(name);
    const bool may_be_code =
        IsStrongName(name) ? is_lower_case && !is_whole_word : is_lower_case || before == "-D";
    if ((!may_be_code || value.size() >= kShortestPiece) && Secrets::NamesIn(value).empty())
      found.emplace_back(name, value);
  }
  return found;
}

// The views point into `text`.
std::vector<std::string_view> UrlPasswordsIn(std::string_view text) {
  std::vector<std::string_view> passwords;
  if (!absl::StrContains(text, "://")) return passwords;
  for (std::string_view password, token;
       RE2::FindAndConsume(&text, *kUrlPassword, &password, &token);)
    passwords.push_back(password.empty() ? token : password);
  return passwords;
}

std::string MarkerOf(std::string_view name) { return absl::StrCat("[secret:", name, "]"); }

std::string AsItIs(std::string_view text) { return std::string(text); }

using Rewrite = absl::FunctionRef<std::string(std::string_view)>;

// Rewrites the stretches between markers by one function, and each marker's name by the other.
std::string RewriteParts(std::string_view text, Rewrite between, Rewrite marker = MarkerOf) {
  std::string result;
  for (std::string_view match[2];
       absl::StrContains(text, "[secret:") &&
       kMarker->Match(text, 0, text.size(), RE2::UNANCHORED, match, std::size(match));) {
    const size_t start = match[0].data() - text.data();
    absl::StrAppend(&result, between(text.substr(0, start)), marker(match[1]));
    text.remove_prefix(start + match[0].size());
  }
  return result + between(text);
}

}  // namespace

bool IsSecretName(std::string_view name) {
  return RE2::PartialMatch(name, *kStrongName) ||
         (RE2::PartialMatch(name, *kWeakName) && !RE2::PartialMatch(name, *kOrdinaryWord));
}

size_t Secrets::Secret::Find(std::string_view text, size_t from) const {
  // A short word or number is no secret where it is a part of a longer one.
  const auto is_like_value = [&](size_t at) {
    const auto is_like = absl::ascii_isdigit(value[0]) ? absl::ascii_isdigit : absl::ascii_isalpha;
    return at < text.size() && value.size() < kShortestPiece && is_like(text[at]) &&
           std::ranges::all_of(value, is_like);
  };
  size_t at = is_masked ? text.find(value, from) : kNowhere;
  while (at != kNowhere && (is_like_value(at - 1) || is_like_value(at + value.size())))
    at = text.find(value, at + 1);
  return at;
}

std::string Secrets::Secret::Filler() const {
  std::string filler =
      absl::StrFormat("*%04x", static_cast<uint32_t>(absl::ComputeCrc32c(name)) & 0xffff);
  filler.resize(value.size(), '*');
  return filler;
}

Secrets::Secrets(std::span<const std::string> variables, std::span<const std::string> command) {
  for (const std::string& variable : std::views::reverse(variables)) {
    const size_t equals = variable.find('=');
    const std::string name = variable.substr(0, equals);
    if (equals == kNowhere || !NamesIn(variable).empty() || NamesIn(MarkerOf(name)).empty())
      continue;
    const std::string value = variable.substr(equals + 1);
    if (IsSecretName(name)) AddVariable(name, value);
    for (const std::string_view password : UrlPasswordsIn(value))
      Add(name, password, variable, IsSecretValue("PASS", std::string(password)));
  }
  bool is_script = false;
  for (const std::string& word : command) {
    for (const auto& [name, value] : SecretsAssignedIn(word, is_script)) {
      if (std::ranges::count(secrets_, value, &Secret::value) == 0) AddVariable(name, value);
    }
    is_script = word.starts_with('-') && word.size() <= 4 && word.ends_with('c');
    for (const std::string_view password : UrlPasswordsIn(word)) {
      if (std::ranges::count(secrets_, password, &Secret::value) != 0) continue;
      Add("URL_PASSWORD", password, "", IsSecretValue("PASS", std::string(password)));
      secrets_.back().variable = absl::StrCat(secrets_.back().name, "=", password);
    }
  }
  std::ranges::stable_sort(secrets_, std::greater(),
                           [](const Secret& secret) { return secret.value.size(); });
  for (size_t index = 0; index < spellings_.size(); ++index) {
    for (size_t at = 0; at + kShortestCutPiece <= spellings_[index].size(); ++at)
      places_[spellings_[index].substr(at, kShortestCutPiece)].emplace_back(index, at);
  }
}

void Secrets::AddVariable(const std::string& name, const std::string& value) {
  const std::string variable = absl::StrCat(name, "=", value);
  const bool is_masked = IsSecretValue(name, value);
  Add(name, value, variable, is_masked);
  // A build may indent the lines of a key, or join them.
  for (const std::string_view line : absl::StrSplit(value, absl::ByAnyChar("\r\n"))) {
    if (is_masked && line != value && line.size() >= kShortestPiece && !line.starts_with("-----"))
      Add(name + "_LINE", line, variable, /*is_masked=*/true);
  }
}

void Secrets::Add(std::string_view name, std::string_view value, std::string_view variable,
                  bool is_masked) {
  std::string unique(name);
  for (int number = 2; std::ranges::count(secrets_, unique, &Secret::name) != 0; ++number)
    unique = absl::StrCat(name, "_", number);
  secrets_.push_back({unique, std::string(value), std::string(variable), is_masked});
  if (!is_masked) return;
  const std::set<std::string> spellings = {std::string(value), PercentEncoded(value),
                                           absl::Base64Escape(value), absl::CEscape(value)};
  spellings_.insert(spellings_.end(), spellings.begin(), spellings.end());
}

std::vector<std::string> Secrets::NamesIn(std::string_view text) {
  std::vector<std::string> names;
  for (std::string name; RE2::FindAndConsume(&text, *kMarker, &name);) names.push_back(name);
  return names;
}

std::string Secrets::Mask(std::string_view text) const {
  std::string result(text);
  for (const Secret& secret : secrets_) {
    if (secret.Find(result, 0) == kNowhere) continue;
    result = RewriteParts(result, [&](std::string_view part) {
      std::string masked;
      size_t done = 0;
      for (size_t at = 0; (at = secret.Find(part, done)) != kNowhere;
           done = at + secret.value.size())
        absl::StrAppend(&masked, part.substr(done, at - done), MarkerOf(secret.name));
      return absl::StrCat(masked, part.substr(done));
    });
  }
  return MaskUrls(result);
}

std::string Secrets::MaskUrls(std::string_view text) const {
  std::string result;
  size_t done = 0;
  for (const std::string_view password : UrlPasswordsIn(text)) {
    if (absl::StrContains(password, "[secret")) continue;
    const size_t at = password.data() - text.data();
    const auto known = std::ranges::find(secrets_, password, &Secret::value);
    absl::StrAppend(&result, text.substr(done, at - done),
                    known != secrets_.end() ? MarkerOf(known->name) : kNamelessMarker);
    done = at + password.size();
  }
  return absl::StrCat(result, text.substr(done));
}

std::string Secrets::MaskProse(std::string_view text) const {
  if (spellings_.empty()) return Mask(text);
  return RewriteParts(Mask(text), [&](std::string_view part) { return MaskPieces(part); });
}

std::string Secrets::MaskPieces(std::string_view text) const {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const size_t length = PieceAt(text, at);
    result += length == 0 ? text.substr(at, 1) : kNamelessMarker;
    at += std::max<size_t>(length, 1);
  }
  return result;
}

// The length of the longest piece of a secret that starts at `at` and is to be masked, or zero.
// Reports mark a cut with "..." or with a line "[...]", or they just end.
size_t Secrets::PieceAt(std::string_view text, size_t at) const {
  const auto places = places_.find(text.substr(at, kShortestCutPiece));
  if (places == places_.end()) return 0;
  const std::string_view before = text.substr(0, at);
  const bool follows_cut = before.ends_with("...") || before.ends_with("[...]\n");
  size_t longest = 0;
  for (const auto& [index, offset] : places->second) {
    const std::string_view rest = std::string_view(spellings_[index]).substr(offset);
    const size_t length = std::ranges::mismatch(rest, text.substr(at)).in1 - rest.begin();
    const std::string_view after = text.substr(at + length);
    const bool precedes_cut = after.starts_with("...") || after.starts_with("\n[...]") ||
                              (after.empty() && length >= 2 * kShortestCutPiece);
    const bool is_cut = (follows_cut || precedes_cut) && (follows_cut || offset == 0) &&
                        (precedes_cut || length == rest.size());
    if (length >= kShortestPiece || is_cut) longest = std::max(longest, length);
  }
  return longest;
}

absl::StatusOr<std::string> Secrets::Restore(std::string_view text) const {
  std::string missing;
  std::string result = RewriteParts(text, AsItIs, [&](std::string_view name) {
    const auto secret = std::ranges::find(secrets_, name, &Secret::name);
    if (secret != secrets_.end()) return secret->value;
    missing = name;
    return MarkerOf(name);
  });
  if (missing.empty()) return result;
  return absl::FailedPreconditionError(absl::StrCat(
      "the check needs the secret ", missing,
      ", which was not stored: set that variable, and for a server give --send-env ", missing));
}

std::optional<std::string> Secrets::MaskFile(std::string_view content) const {
  std::optional<std::string> masked;
  for (const Secret& secret : secrets_) {
    for (size_t at = 0; (at = secret.Find(masked ? *masked : content, at)) != kNowhere;
         at += secret.value.size()) {
      if (!masked) masked.emplace(content);
      masked->replace(at, secret.value.size(), secret.Filler());
    }
  }
  return masked;
}

std::string Secrets::RestoreFile(std::string content) const {
  for (const Secret& secret : secrets_) {
    if (!secret.is_masked) continue;
    const std::string filler = secret.Filler();
    for (size_t at = 0; (at = content.find(filler, at)) != kNowhere; at += filler.size())
      content.replace(at, filler.size(), secret.value);
  }
  return content;
}

std::vector<std::string> Secrets::VariablesIn(std::string_view text) const {
  // Markers that the text already has do not count, since anyone could have written them.
  const std::vector<std::string> names =
      NamesIn(Mask(RewriteParts(text, AsItIs, [](std::string_view) { return std::string(" "); })));
  std::vector<std::string> variables;
  for (const Secret& secret : secrets_) {
    if (std::ranges::count(names, secret.name) != 0) variables.push_back(secret.variable);
  }
  return variables;
}

}  // namespace lockstep
