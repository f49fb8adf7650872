#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files.h"

namespace lockstep {
namespace {

constexpr size_t kLargestUntrimmed = 16 << 20;
constexpr std::chrono::milliseconds kTrimInterval(2);

}  // namespace

absl::StatusOr<std::unique_ptr<const MappedFile>> MappedFile::Open(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0) return FileError("read", path);
  void* const start = info.st_size == 0
                          ? nullptr
                          : mmap(nullptr, info.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return FileError("read", path);
  return std::unique_ptr<const MappedFile>(new MappedFile(start, info.st_size));
}

MappedFile::MappedFile(void* start, size_t size) : start_(start), size_(size) {
  if (size <= kLargestUntrimmed) return;
  trimmer_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kTrimInterval))
      madvise(start_, size_, MADV_DONTNEED);
  });
}

MappedFile::~MappedFile() {
  trimmer_ = {};
  if (size_ != 0) munmap(start_, size_);
}

}  // namespace lockstep
