#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/connection.h"
#include "client/options/check_options.h"

namespace lockstep::cli {

inline constexpr Flag kFromFileFlag = {
    "from", "FILE", "In place of an id: an exported check, as a CI job leaves it"};
inline constexpr Flag kFindingFlag = {"finding", "N",
                                      "Which finding, counting from 1 (default: the first)"};
inline constexpr Flag kTreeFlag = {
    "root", "FOLDER", "Where the check's tree lies now (default: where it lay, or this checkout)"};

// The check that a command is about: from a database, a server or a file.
class OpenedCheck {
 public:
  static absl::StatusOr<OpenedCheck> Open(const Arguments& arguments, const Context& context);
  static absl::StatusOr<OpenedCheck> Load(const std::string& path, const Context& context);

  const v1::Check& check() const { return check_; }
  absl::StatusOr<std::string> operator()(std::string_view blob) const;
  // What names it on a command line.
  const std::string& handle() const { return handle_; }
  // Null for a file.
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

// The index of the finding that the flag names.
absl::StatusOr<int> ChosenFinding(const Arguments& arguments, const v1::Check& check);

// The check's request, to run here and now. Says what it will run, if someone else chose that.
absl::StatusOr<v1::CheckRequest> RequestHere(const v1::Check& check, const Arguments& arguments,
                                             const Context& context);
// A stored check has markers in place of its secrets, which the engine fills in from the request's
// environment. This adds those that the check's suite sets, and names the ones that may go to the
// server of `connection`, if there is one. A server that others use gets no more than the user
// names.
void SupplySecrets(const v1::Check& check, const Connection* connection,
                   client::CheckOptions& options);
// Has the check's own server use such workers, and as many hosts, as it did then. A difference
// between hosts is refused without a server, since one host alone would seem to be rid of it.
absl::Status KeepPlacement(const v1::Check& check, const Connection& connection,
                           v1::CheckRequest& request);

}  // namespace lockstep::cli
