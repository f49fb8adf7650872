#include "ci/job/place.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "client/transport/git.h"
#include "re2/re2.h"

namespace lockstep::ci {

absl::StatusOr<JobPlace> FindJobPlace(
    const std::function<std::string(std::string_view)>& variable) {
  JobPlace place{.access = {.token = variable("LOCKSTEP_FORGE_TOKEN")}};
  place.pipeline = absl::StrCat(kNoPipeline, variable("GITHUB_RUN_ID"), variable("CI_PIPELINE_ID"));
  RE2::GlobalReplace(&place.pipeline, R"(\W)", "");
  Thread& thread = place.thread;
  if (const std::string file = variable("GITHUB_EVENT_PATH"); !file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(file));
    ASSIGN_OR_RETURN(const Json payload, Json::Parse(text));
    const std::string name = variable("GITHUB_EVENT_NAME");
    const ForgeEvent event = ReadGitHubEvent(name, payload);
    place.forge = "github";
    place.access.url = variable("GITHUB_API_URL");
    place.access.is_actions_token = place.access.token.empty() && !variable("GITHUB_TOKEN").empty();
    if (place.access.is_actions_token) place.access.token = variable("GITHUB_TOKEN");
    thread = {payload["repository"]["full_name"].Text(), event.comment.thread.number};
    place.commit = payload["pull_request"]["head"]["sha"].Text();
    if (name == "issue_comment") place.comment = event.comment;
    return place;
  }
  place.commit = variable("CI_COMMIT_SHA");
  if (RE2::FullMatch(variable("CI_COMMIT_REF_NAME"), R"(__CSCSCI__pr(\d+))", &thread.number)) {
    std::string host;
    RE2::FullMatch(client::RepositoryName(variable("CSCS_CI_ORIG_CLONE_URL")), "([^/]+)/(.+)",
                   &host, &thread.repository);
    place.forge = absl::StrContains(host, "gitlab") ? "gitlab" : "github";
    if (host != "github.com")
      place.access.url =
          absl::StrCat("https://", host, place.forge == "gitlab" ? "/api/v4" : "/api/v3");
  } else if (absl::SimpleAtoi(variable("CI_EXTERNAL_PULL_REQUEST_IID"), &thread.number)) {
    place.forge = "github";
    thread.repository = variable("CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY");
  } else if (absl::SimpleAtoi(variable("CI_MERGE_REQUEST_IID"), &thread.number)) {
    place.forge = "gitlab";
    place.access.url = variable("CI_API_V4_URL");
    thread.repository = variable("CI_MERGE_REQUEST_PROJECT_PATH");
    // A pipeline for merged results runs on a commit of its own.
    if (std::string source = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"); !source.empty())
      place.commit = std::move(source);
  }
  return place;
}

}  // namespace lockstep::ci
