#include "ci/bot/config.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/settings.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "re2/re2.h"

namespace lockstep::ci {
namespace {

std::string Fault(const BotConfig& config) {
  const ForgeSettings& access = config.access;
  if (config.forge != "github" && config.forge != "gitlab")
    return R"(forge must be "github" or "gitlab")";
  if (config.repositories.empty())
    return R"(repositories must name one at least, such as ["owner/name"])";
  for (const std::string& name : config.repositories) {
    if (!RE2::FullMatch(name, R"([\w.-]+(/[\w.-]+)+)"))
      return absl::StrCat("'", name, "' is not a repository such as owner/name");
  }
  if (access.token.empty() == access.app_id.empty() ||
      access.app_id.empty() != access.app_key.empty())
    return "give token-file, or else app-id and app-key-file";
  if (!config.listen.empty() && access.webhook_secret.empty())
    return "listen needs a webhook-secret-file that is not empty";
  return config.certificate.empty() != config.key.empty() ? "certificate and key go together" : "";
}

}  // namespace

absl::StatusOr<BotConfig> LoadBotConfig(const std::string& path) {
  using settings::Duration, settings::Text;
  const std::string folder(DirectoryName(path));
  BotConfig config{.state = std::filesystem::path(path).replace_extension(".db")};
  ForgeSettings& access = config.access;
  RETURN_IF_ERROR(
      settings::Read(path, {{"forge", Text(config.forge)},
                            {"api", Text(access.url)},
                            {"token-file", Text(access.token, folder)},
                            {"app-id", Text(access.app_id)},
                            {"app-key-file", Text(access.app_key, folder)},
                            {"webhook-secret-file", Text(access.webhook_secret, folder)},
                            {"write-gap", Duration(access.write_gap, absl::ZeroDuration())},
                            {"repositories", settings::Texts(config.repositories)},
                            {"server", Text(config.server)},
                            {"state", Text(config.state, folder)},
                            {"listen", Text(config.listen)},
                            {"certificate", Text(config.certificate, folder)},
                            {"key", Text(config.key, folder)},
                            {"poll", Duration(config.poll, absl::Milliseconds(100))},
                            {"timeout", Duration(config.timeout, absl::Seconds(1))},
                            {"builds", settings::Number(config.builds, 1, 1000)}})
          .status());
  for (std::string* secret : {&access.token, &access.app_key, &access.webhook_secret}) {
    if (secret->empty()) continue;
    ASSIGN_OR_RETURN(*secret, ReadSmallFile(*secret));
    absl::StripAsciiWhitespace(secret);
  }
  if (access.url.ends_with('/')) access.url.pop_back();
  if (const std::string fault = Fault(config); !fault.empty())
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", fault));
  return config;
}

}  // namespace lockstep::ci
