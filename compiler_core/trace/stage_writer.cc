#include "compiler_core/trace/stage_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "compiler_core/trace/directives.h"

// Defined by the preloaded library.
extern "C" [[gnu::weak, gnu::visibility("default")]] void LockstepPauseHeap(int change);
extern "C" [[gnu::weak, gnu::visibility("default")]] void LockstepNoteStage(const char* name,
                                                                            size_t size);

namespace lockstep::engine {
namespace {

constexpr size_t kFirstCapacity = 64 << 10;

// Uses a raw system call, so that the preloaded library does not log the stage file as one of the
// compiler's files.
int Open(const std::string& path, int flags) {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, 0666));
}

}  // namespace

UnseededHeap::UnseededHeap() {
  if (LockstepPauseHeap != nullptr) LockstepPauseHeap(1);
}

UnseededHeap::~UnseededHeap() {
  if (LockstepPauseHeap != nullptr) LockstepPauseHeap(-1);
}

StageWriter::StageWriter() {
  const char* run = getenv(wire::kRunVariable);
  if (run == nullptr) return;
  const std::string folder = std::string(run) + "/";
  const char* tapped = getenv(wire::kTappedVariable);
  const std::string process = tapped != nullptr ? tapped : std::to_string(syscall(SYS_getpid));

  int file = -1;
  for (int index = 0; file < 0; ++index) {
    path_ = folder + wire::kStageFolder + "/" + process + "." + std::to_string(index);
    file = Open(path_, O_RDWR | O_CREAT | O_EXCL);
    if (file < 0 && errno != EEXIST) return;
  }
  close(file);
  Start(folder);
}

StageWriter::StageWriter(std::string path) : path_(std::move(path)) {
  const char* run = getenv(wire::kRunVariable);
  const int file = run != nullptr ? Open(path_, O_RDWR | O_CREAT | O_TRUNC) : -1;
  if (file < 0) return;
  close(file);
  Start(std::string(run) + "/");
}

void StageWriter::Start(const std::string& folder) {
  if (!Reserve(kFirstCapacity)) return;
  header_->size = sizeof *header_;

  const UnseededHeap unseeded;
  const std::optional<std::string> capture = ReadDirectives(folder).capture;
  capturing_ = capture.has_value();
  captured_ = capture.value_or("");
}

StageWriter::~StageWriter() {
  if (active()) munmap(header_, capacity_);
}

void StageWriter::Running(std::string_view name) {
  if (!active()) return;
  const uint32_t index = Intern(name, name_);  // This may remap the file, and so change `header_`.
  header_->running = index;
  if (LockstepNoteStage != nullptr) LockstepNoteStage(name.data(), name.size());
}

void StageWriter::Stage(std::string_view name, std::string_view subject, SubjectDigests digests,
                        int depth) {
  Append({.type = wire::StageRecord::kStage,
          .depth = static_cast<uint16_t>(depth),
          .name = Intern(name, name_),
          .subject = Intern(subject, subject_),
          .exact = digests.exact,
          .shape = digests.shape});
}

void StageWriter::Part(std::string_view subject, SubjectDigests digests) {
  Append({.type = wire::StageRecord::kPart,
          .subject = Intern(subject, subject_),
          .exact = digests.exact,
          .shape = digests.shape});
}

void StageWriter::Emitter(std::string_view name) {
  Append({.type = wire::StageRecord::kEmitter, .name = Intern(name, name_)});
}

void StageWriter::Unit(std::string_view name, uint64_t variant, std::string_view words,
                       std::string_view tool) {
  const char* test = getenv(wire::kTestVariable);
  Append({.type = wire::StageRecord::kUnit,
          .name = Intern(name, name_),
          .subject = Intern(test != nullptr ? test : "", subject_),
          .exact = variant},
         words);
  Append({.type = wire::StageRecord::kTool, .name = Intern(tool, name_)});
}

void StageWriter::Output(std::string_view name, std::string_view content) {
  Append({.type = wire::StageRecord::kOutput, .name = Intern(name, name_)}, content);
}

void StageWriter::Text(std::string_view ir) { Append({.type = wire::StageRecord::kText}, ir); }

void StageWriter::Discard() {
  if (!active()) return;
  *header_ = {.size = sizeof *header_};
  strings_.clear();
  name_ = subject_ = {};
}

uint32_t StageWriter::Intern(std::string_view text, Recent& recent) {
  if (text.empty()) return 0;
  if (text == recent.text) return recent.index;
  auto found = strings_.find(text);
  if (found == strings_.end()) {
    Append({.type = wire::StageRecord::kString}, text);
    found = strings_.emplace(text, strings_.size() + 1).first;
  }
  recent = {.text = found->first, .index = found->second};
  return recent.index;
}

void StageWriter::Append(wire::StageRecord record, std::string_view bytes) {
  if (!active() || header_->lost != 0) return;
  const size_t end = header_->size + sizeof record + ((bytes.size() + 7) & ~size_t{7});
  if (bytes.size() > UINT32_MAX || (end > capacity_ && !Reserve(std::max(end, capacity_ * 2)))) {
    header_->lost = 1;
    return;
  }
  record.length = bytes.size();
  char* at = reinterpret_cast<char*>(header_) + header_->size;
  memcpy(at, &record, sizeof record);
  std::ranges::copy(bytes, at + sizeof record);
  header_->size = end;
}

// Allocates the disk blocks before mapping them. On a full disk, a store into a sparse file would
// kill the compiler with SIGBUS.
bool StageWriter::Reserve(size_t size) {
  const int file = Open(path_, O_RDWR);
  if (file < 0) return false;
  void* mapping = MAP_FAILED;
  if (posix_fallocate(file, 0, static_cast<off_t>(size)) == 0) {
    mapping = active() ? mremap(header_, capacity_, size, MREMAP_MAYMOVE)
                       : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  if (mapping == MAP_FAILED) return false;
  header_ = static_cast<wire::StageHeader*>(mapping);
  capacity_ = size;
  return true;
}

}  // namespace lockstep::engine
