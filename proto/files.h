#pragma once

// Creates and tests `File` messages, for both clients and servers. A `File` is a statement about a
// path, and may be partial: its content, time and permissions are each optional.

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/compile.pb.h"

namespace lockstep {

// A file that changed this recently could change again without a new time.
inline constexpr absl::Duration kCoarsestFileTime = absl::Seconds(2);

inline constexpr size_t kChunkBytes = size_t{1} << 20;

using FileList = google::protobuf::RepeatedPtrField<v1::File>;

// Lower-case hex SHA-256.
std::string BlobId(std::string_view content);

// Describes what is at `path`, without its content. A link is not followed.
v1::File Examine(const std::string& path);

absl::Status ReadChunks(const std::string& path,
                        absl::FunctionRef<absl::Status(std::string_view)> visit);

// Reads a regular file or lists a folder, and states that content in `file`.
absl::Status AddContent(v1::File& file);

// Whether the statement `file` is true on this machine.
bool Holds(const v1::File& file);

// Whether two statements about one path can both be true.
bool Agree(const v1::File& first, const v1::File& second);

// Follows an absolute path as the kernel does, and visits each folder and link on the way. Returns
// what lies at its end, which it does not visit. If that is absent, the rest of the path is kept.
v1::File Resolve(std::string_view path, bool follow_last,
                 absl::FunctionRef<void(const v1::File&)> visit);

// See `CompileRequest.compiler`. Empty if the file cannot be read.
std::string Fingerprint(const std::string& program);

// Whether the link's target lies in `root`, however the tree's other links lead.
bool StaysWithin(const v1::File& link, std::string_view root);

// Validates an untrusted list of files, one at a time. A list that passes can be written below a
// folder without any write leaving that folder.
class TreeChecker {
 public:
  // Files must lie in `root`, or be the folders above it.
  explicit TreeChecker(std::string root) : root_(std::move(root)) {}

  absl::Status Add(const v1::File& file);
  bool HasFolder(std::string_view path) const;

 private:
  const std::string root_;
  std::map<std::string, v1::File::Kind, std::less<>> kinds_ = {{"/", v1::File::FOLDER}};
};

// Serialises the list into the blobs of a `CheckRequest.tree`, each of at most kChunkBytes.
std::vector<std::string> TreePieces(const FileList& files);

// Whether the path is absolute, and has no ".", ".." or doubled slash.
bool IsPlainPath(std::string_view path);

}  // namespace lockstep
