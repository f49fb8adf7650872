#include "client/actions/fix.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/actions/check.h"
#include "client/actions/input.h"
#include "client/actions/stored_check.h"
#include "client/report/fix_report.h"
#include "client/report/wording.h"
#include "findings/location.h"
#include "proto/masking.h"

namespace lockstep::client {
namespace {

absl::Status Changed(const std::string& path) {
  return absl::FailedPreconditionError(
      absl::StrCat(path, " has changed since the check, so nothing was edited: check again"));
}

// The digests that the check has of files in the tree, by their real paths.
std::map<std::string, std::string> DigestsOf(const engine::FixRequest& request) {
  std::map<std::string, std::string> digests;
  const auto add = [&](const std::string& place, const std::string& digest) {
    const std::string path = findings::Locate(request.check, place).path;
    if (!digest.empty() && !path.starts_with('/'))
      digests[RealPath(AbsolutePath(path, request.again.root()))] = digest;
  };
  for (const v1::Finding& finding : request.check.findings()) {
    for (const v1::Place& place : finding.places()) {
      add(place.site(), place.digest());
      add(place.made_at(), place.made_digest());
    }
  }
  return digests;
}

// A file's time says nothing in another checkout than the check's own.
bool IsNewerThanCheck(const engine::FixRequest& request, const std::string& path) {
  struct stat info{};
  const v1::Check& check = request.check;
  return request.again.root() == check.root() && check.workers().empty() && !check.imported() &&
         stat(path.c_str(), &info) == 0 &&
         absl::TimeFromTimespec(info.st_mtim) > absl::FromUnixMicros(check.started_micros());
}

}  // namespace

absl::StatusOr<engine::FixRequest> RequestToFix(const v1::Check& check, const std::string& root,
                                                const Caller& caller) {
  if (check.verdict() != v1::Check::NONDETERMINISTIC &&
      check.verdict() != v1::Check::TARGETS_DIFFER)
    return absl::FailedPreconditionError(absl::StrCat("check ", check.id(), " is ",
                                                      VerdictName(check.verdict()),
                                                      ", so there is nothing to fix"));
  engine::FixRequest request{check};
  ASSIGN_OR_RETURN(request.again, RequestHere(check, root, caller));
  RETURN_IF_ERROR(KeepPlacement(check, /*is_remote=*/false, request.again));
  const Secrets secrets = SecretsOf(request.again);
  RETURN_IF_ERROR(RestoreSecrets(secrets, request.again));
  RestoreSecrets(secrets, request.check).IgnoreError();
  return request;
}

absl::StatusOr<engine::Fixed> FindFix(engine::FixRequest request, const ActionContext& context) {
  RETURN_IF_ERROR(GiveInputAgain(context, request.again));
  engine::ProgressSink sink(ProgressShower(context.caller, "fixing"));
  ASSIGN_OR_RETURN(engine::Fixed fixed, engine::FindFix(request, sink, context.interrupted));
  MaskSecrets(SecretsOf(request.again), fixed.report);
  return fixed;
}

std::string PatchOf(const engine::Fixed& fixed, bool installed_only) {
  std::string patch;
  std::string folder;
  for (const engine::Fixed::File& file : fixed.files) {
    if (!installed_only || !file.about.folder().empty())
      absl::StrAppend(&patch, FolderComment(file.about, folder), file.diff);
  }
  return patch;
}

absl::Status ValidateUnchanged(const engine::FixRequest& request) {
  for (const auto& [path, digest] : DigestsOf(request)) {
    if (engine::OutputDigest(ReadFile(path).value_or("")) != digest) return Changed(path);
  }
  return absl::OkStatus();
}

absl::Status ApplyFix(const engine::FixRequest& request, const engine::Fixed& fixed) {
  const std::map<std::string, std::string> digests = DigestsOf(request);
  std::vector<std::unique_ptr<AtomicFile>> drafts;
  for (const engine::Fixed::File& file : fixed.files) {
    if (!file.about.folder().empty()) continue;
    if (ReadFile(file.path).value_or("") != file.before ||
        (!digests.contains(file.path) && IsNewerThanCheck(request, file.path)))
      return Changed(file.path);
    struct stat info{};
    if (stat(file.path.c_str(), &info) != 0 || access(file.path.c_str(), W_OK) != 0)
      return FileError("write", file.path);
    if (info.st_nlink > 1)
      return absl::FailedPreconditionError(
          absl::StrCat(file.path, " has other hard links, so nothing was edited: use the patch"));
    ASSIGN_OR_RETURN(drafts.emplace_back(), AtomicFile::Create(file.path, info.st_mode & ALLPERMS));
    RETURN_IF_ERROR(drafts.back()->SetOwner(info.st_uid, info.st_gid));
    RETURN_IF_ERROR(drafts.back()->Append(file.after));
  }
  for (const auto& draft : drafts) RETURN_IF_ERROR(draft->Commit(/*durable=*/true));
  return absl::OkStatus();
}

}  // namespace lockstep::client
