#pragma once

// A file's content as a string_view that takes little memory, however large the file is.
//
// Pages of a mapping count as the process's memory once they are read. So for a large file a thread
// keeps handing them back, and a page that is needed again comes from the kernel's cache. The file
// must not shrink while it is mapped.

#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"

namespace lockstep {

class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<const MappedFile>> Open(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view content() const { return {static_cast<const char*>(start_), size_}; }

 private:
  MappedFile(void* start, size_t size);

  void* const start_;
  const size_t size_;
  std::jthread trimmer_;
};

}  // namespace lockstep
