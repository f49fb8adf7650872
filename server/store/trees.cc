#include "server/store/trees.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::server {
namespace {

constexpr size_t kMostBytesOfPaths = size_t{256} << 20;

class Admission {
 public:
  Admission(const std::string& root, uint64_t most_bytes)
      : checker_(root), most_bytes_(most_bytes) {}

  absl::Status Add(const FileList& files) {
    for (const v1::File& file : files) {
      RETURN_IF_ERROR(checker_.Add(file));
      if (++count_ > kMostFiles)
        return absl::InvalidArgumentError(
            absl::StrCat("a tree can have at most ", kMostFiles, " files"));
      if (file.size() > most_bytes_ - bytes_) {
        return absl::InvalidArgumentError(
            absl::StrCat("this server takes a tree of at most ", SizeText(most_bytes_)));
      }
      bytes_ += file.size();
      if ((path_bytes_ += file.path().size()) > kMostBytesOfPaths)
        return absl::InvalidArgumentError("the paths of a tree can take at most 256 MiB in all");
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const std::string& directory) const {
    if (checker_.HasFolder(directory)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the working directory ", directory, " is not in the tree"));
  }

 private:
  TreeChecker checker_;
  const uint64_t most_bytes_;
  int count_ = 0;
  uint64_t bytes_ = 0;
  size_t path_bytes_ = 0;
};

}  // namespace

absl::Status VisitTree(Store& store, const v1::CheckRequest& request,
                       absl::FunctionRef<absl::Status(const FileList&)> visit) {
  for (const std::string& id : request.tree()) {
    std::string bytes;
    int chunks = 0;
    const absl::Status read = store.ReadBlob(id, [&](std::string chunk) {
      bytes = std::move(chunk);
      return ++chunks == 1;
    });
    v1::Files piece;
    if (chunks > 1 || !piece.ParseFromString(bytes))
      return absl::InvalidArgumentError(
          absl::StrCat("blob ", id, " is not a list of files of up to 1 MiB"));
    RETURN_IF_ERROR(read);
    RETURN_IF_ERROR(visit(piece.files()));
  }
  return absl::OkStatus();
}

std::vector<std::string> ChunksOf(const FileList& files) {
  std::vector<std::string> ids;
  for (const v1::File& file : files) {
    if (file.kind() == v1::File::REGULAR)
      ids.insert(ids.end(), file.chunks().begin(), file.chunks().end());
  }
  return ids;
}

absl::Status AdmitTree(Store& store, const v1::CheckRequest& request, uint64_t most_bytes) {
  if (!request.root().starts_with('/') || request.root() == "/" ||
      !IsWithin(request.directory(), request.root()))
    return absl::InvalidArgumentError(
        "a tree needs a root other than /, with the working directory in it");
  // A blob that lists no files counts against no limit, so repeating it could cause unbounded
  // reading.
  const std::set<std::string_view> pieces(request.tree().begin(), request.tree().end());
  if (pieces.size() != static_cast<size_t>(request.tree_size()))
    return absl::InvalidArgumentError("a blob of the tree is listed twice");
  const auto claim = [&](const std::vector<std::string>& ids) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<std::string> missing, store.ClaimBlobs(ids));
    return missing.empty() ? absl::OkStatus()
                           : absl::NotFoundError(absl::StrCat("there is no blob ", missing[0]));
  };
  RETURN_IF_ERROR(claim({request.tree().begin(), request.tree().end()}));
  Admission admission(request.root(), most_bytes);
  RETURN_IF_ERROR(VisitTree(store, request, [&](const FileList& files) -> absl::Status {
    RETURN_IF_ERROR(admission.Add(files));
    return claim(ChunksOf(files));
  }));
  return admission.Finish(request.directory());
}

absl::StatusOr<std::vector<std::string>> AdmitInputs(Store& store,
                                                     const v1::CompileRequest& request,
                                                     uint64_t most_bytes) {
  Admission admission("/", most_bytes);
  RETURN_IF_ERROR(admission.Add(request.inputs()));
  RETURN_IF_ERROR(admission.Finish(request.directory()));
  return store.ClaimBlobs(ChunksOf(request.inputs()));
}

}  // namespace lockstep::server
