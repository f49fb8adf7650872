#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace lockstep::server {

// Collects an imported check and its blobs in memory. Nothing is stored until all of it has been
// validated.
class Import {
 public:
  ~Import();

  // Appends to a blob, or for an empty id to the serialised check.
  absl::Status Add(const std::string& blob, std::string_view data);

  // Returns the check's new id.
  absl::StatusOr<int64_t> StoreIn(Store& store, const std::string& submitter);

 private:
  std::map<std::string, std::string> parts_;
  uint64_t size_ = 0;
};

}  // namespace lockstep::server
