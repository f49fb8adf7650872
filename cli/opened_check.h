#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/connection.h"

namespace lockstep::cli {

inline constexpr Flag kFromFileFlag = {
    "from", "FILE", "In place of an id: an exported check, as a CI job leaves it"};
inline constexpr Flag kFindingFlag = {"finding", "N",
                                      "Which finding, counting from 1 (default: the first)"};
inline constexpr Flag kTreeFlag = {
    "root", "FOLDER", "Where the check's tree is now (default: its old place, or this checkout)"};

// The check that a command is about: from a database, a server or a file.
class OpenedCheck {
 public:
  // Opens the file that --from names, or else the check whose id is the operand.
  static absl::StatusOr<OpenedCheck> Open(const Arguments& arguments, const Context& context);
  // Opens an export file. "-" is standard input.
  static absl::StatusOr<OpenedCheck> Load(const std::string& path, const Context& context);

  const v1::Check& check() const { return check_; }
  // Reads a blob, so that this object can be passed as a client::BlobSource.
  absl::StatusOr<std::string> operator()(std::string_view blob) const;
  // The words that name this check on a command line, such as "12" or "--from check.zip".
  const std::string& handle() const { return handle_; }
  // Null if the check came from a file.
  const Connection* connection() const { return connection_ ? &*connection_ : nullptr; }

 private:
  v1::Check check_;
  std::string handle_;
  std::optional<Connection> connection_;
  std::map<std::string, std::string> blobs_;
};

// The value of a flag that takes a whole number of at least `least`.
absl::StatusOr<std::optional<int>> NumberOf(const Arguments& arguments, const Flag& flag,
                                            int least);

// Returns the index, counting from 0, of the finding that --finding names. The default is the
// first.
absl::StatusOr<int> ChosenFinding(const Arguments& arguments, const v1::Check& check);

}  // namespace lockstep::cli
