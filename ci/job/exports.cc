#include "ci/job/exports.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/report/export_file.h"
#include "proto/files.h"
#include "proto/masking.h"
#include "proto/messages.h"

namespace lockstep::ci {
namespace {

// Whether the checks cover all shards of the target. An empty `target` stands for a check without
// targets.
bool Covers(const std::vector<CheckPair>& pairs, const std::string& target,
            const v1::CheckRequest& suite) {
  std::map<uint32_t, std::set<uint32_t>> shards;
  for (const CheckPair& pair : pairs) {
    const v1::CheckRequest& request = pair.head.request();
    if (target.empty() ? !request.targets().empty()
                       : std::ranges::count(request.targets(), target) == 0)
      continue;
    shards[request.shards()].insert(request.shard());
    if (shards[request.shards()].size() >= request.shards() ||
        (request.shards() == suite.shards() && request.shard() == suite.shard()))
      return true;
  }
  return false;
}

// Only the base branch's suite can allow a gap, whatever the job that made the export was told.
absl::Status RefuseFurtherAllowedGaps(const v1::Check& check, const v1::CheckRequest& suite) {
  for (const int kind : check.request().allow_gaps()) {
    if (std::ranges::count(suite.allow_gaps(), kind) != 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "an export was made with --allow-gap ", GapName(static_cast<v1::Gap::Kind>(kind)),
        ", which the base branch's suite does not allow"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Check>> LoadChecks(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (std::error_code error; !std::filesystem::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(path));
    for (const std::string& name : names) files.push_back(absl::StrCat(path, "/", name));
  }
  std::vector<v1::Check> checks;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(auto parts, client::LoadExport(file));
    if (!checks.emplace_back().ParseFromString(parts[""]))
      return absl::InvalidArgumentError(absl::StrCat(file, " holds no check"));
  }
  return checks;
}

absl::Status SaveChecks(const CheckPair& pair, const Variant& variant, const client::Client& client,
                        const std::string& folder) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  for (const v1::Check* check : {&pair.head, pair.base ? &*pair.base : nullptr}) {
    if (check == nullptr) continue;
    ASSIGN_OR_RETURN(const std::string bytes, client::WriteExport(*check, [&](std::string_view id) {
                       return client.ReadBlob(id);
                     }));
    // Jobs write into one folder.
    const std::string name = BlobId(variant.Encode() + bytes).substr(0, 16);
    RETURN_IF_ERROR(WriteFile(
        absl::StrCat(folder, check == &pair.head ? "/head-" : "/base-", name, ".lockstep"), bytes));
  }
  return absl::OkStatus();
}

std::optional<v1::Check> BaselineFor(const v1::Check& head,
                                     const std::vector<v1::Check>& candidates) {
  const auto found = std::ranges::find_if(candidates, [&](const v1::Check& check) {
    return check.suite() == head.suite() &&
           std::ranges::is_permutation(check.request().targets(), head.request().targets()) &&
           std::ranges::is_permutation(check.request().fixed_environment(),
                                       head.request().fixed_environment()) &&
           check.request().shard() == head.request().shard();
  });
  return found != candidates.end() ? std::optional(*found) : std::nullopt;
}

absl::StatusOr<std::vector<CheckPair>> PairUp(const std::vector<v1::Check>& checks,
                                              std::vector<v1::Check> baselines,
                                              const Variant& variant, const v1::CheckRequest& suite,
                                              const std::string& commit,
                                              const std::string& merge_base) {
  std::vector<CheckPair> pairs;
  v1::CheckRequest wanted = suite;
  for (const std::string& variable : variant.variables) wanted.add_fixed_environment(variable);
  // The exports have their secrets masked, so mask this too before comparing.
  MaskSecrets(SecretsOf(wanted), wanted);
  for (const v1::Check& check : checks) {
    const std::string& own = check.request().origin().commit();
    if (check.suite() != variant.suite) continue;
    if (own != commit && own != merge_base)
      return absl::InvalidArgumentError(absl::StrCat("an export is of the commit '", own,
                                                     "', which is neither ", commit,
                                                     " nor its merge base"));
    if (own == commit) RETURN_IF_ERROR(RefuseFurtherAllowedGaps(check, suite));
    if (own == merge_base) baselines.push_back(check);
    if (own == commit && std::ranges::is_permutation(check.request().fixed_environment(),
                                                     wanted.fixed_environment()))
      pairs.push_back({check});
  }
  std::vector<std::string> targets = variant.targets;
  if (targets.empty()) targets.assign(suite.targets().begin(), suite.targets().end());
  if (targets.empty()) targets = {""};
  for (const std::string& target : targets) {
    if (!Covers(pairs, target, suite))
      return absl::NotFoundError(
          absl::StrCat("no exports have all of ", variant.suite,
                       target.empty() ? " as it stands: name their targets" : " for " + target));
  }
  for (CheckPair& pair : pairs) pair.base = BaselineFor(pair.head, baselines);
  return pairs;
}

}  // namespace lockstep::ci
