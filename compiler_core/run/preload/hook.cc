#include "compiler_core/run/preload/hook.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "compiler_core/trace/wire.h"

namespace lockstep::engine::preload {
namespace {

Control no_run;
std::atomic<Control*> shared;
char run_folder[PATH_MAX];
int acts_as;

void TakeRunFolderFrom(const char* entry) {
  constexpr size_t kLength = sizeof wire::kRunVariable - 1;
  if (strncmp(entry, wire::kRunVariable, kLength) == 0 && entry[kLength] == '=') {
    strncpy(run_folder, entry + kLength + 1, sizeof run_folder - 1);
  }
}

// For calls that come before libc has set `environ`.
void ReadRunFolderFromKernel() {
  const long file = Raw(SYS_openat, AT_FDCWD, "/proc/self/environ", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  constexpr size_t kLimit = 8 << 20;
  const long address = Raw(SYS_mmap, 0, kLimit + 1, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address > 0) {
    char* text = reinterpret_cast<char*>(address);
    size_t size = 0;
    for (long count = 0; (count = Raw(SYS_read, file, text + size, kLimit - size)) > 0;) {
      size += count;
    }
    for (const char* entry = text; entry < text + size; entry += strlen(entry) + 1) {
      TakeRunFolderFrom(entry);
    }
    Raw(SYS_munmap, text, kLimit + 1);
  }
  Raw(SYS_close, file);
}

// Maps the control block. This needs no lock, since the first call comes before the process has a
// second thread.
[[gnu::noinline]] Control* Attach() {
  if (environ == nullptr) {
    ReadRunFolderFromKernel();
  } else {
    // Avoid getenv: bash defines its own, which does not work until bash has started up.
    for (char** entry = environ; *entry != nullptr; ++entry) TakeRunFolderFrom(*entry);
  }
  Control* control = &no_run;
  PathBuffer path;
  path << run_folder << "/" << wire::kControlFile;
  const long file =
      run_folder[0] == '\0' ? -1 : Raw(SYS_openat, AT_FDCWD, path.c_str(), O_RDWR | O_CLOEXEC);
  if (file >= 0) {
    const long address =
        Raw(SYS_mmap, 0, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (address > 0) control = reinterpret_cast<Control*>(address);
    Raw(SYS_close, file);
  }
  if (control == &no_run) run_folder[0] = '\0';
  shared.store(control, std::memory_order_release);
  return control;
}

}  // namespace

long OpenOfTask(int id, std::string_view name) {
  // A thread may have too small a stack for a PathBuffer.
  char path[64] = "/proc/";
  for (const std::string_view rest : {std::string_view("/task/"), name})
    rest.copy(std::to_chars(path + strlen(path), std::end(path), id).ptr, rest.size());
  return Raw(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

PathBuffer& PathBuffer::operator<<(std::string_view text) {
  const size_t count = std::min(text.size(), sizeof data_ - 1 - size_);
  std::copy_n(text.data(), count, data_ + size_);
  size_ += count;
  data_[size_] = '\0';
  return *this;
}

PathBuffer& PathBuffer::operator<<(uint64_t number) {
  char digits[20];
  return *this << std::string_view(digits, std::to_chars(digits, digits + 20, number).ptr);
}

bool PathBuffer::ReadLink(const char* link) {
  const long length = Raw(SYS_readlinkat, AT_FDCWD, link, data_, sizeof data_ - 1);
  size_ = std::max(length, 0L);
  data_[size_] = '\0';
  return length > 0;
}

bool PathBuffer::ReadPathOf(int fd) {
  if (fd == AT_FDCWD) return ReadLink("/proc/self/cwd");
  char link[32] = "/proc/self/fd/";
  std::to_chars(link + strlen(link), link + sizeof link - 1, fd);
  return ReadLink(link);
}

Control& Shared() {
  Control* control = shared.load(std::memory_order_acquire);
  return control != nullptr ? *control : *Attach();
}

std::string_view RunFolder() {
  Shared();
  return run_folder;
}

int RealProcessId() { return acts_as != 0 ? acts_as : static_cast<int>(Raw(SYS_getpid)); }

void ActAs(int process) { acts_as = process; }

int64_t RealTime(int clock) {
  timespec now{};
  Raw(SYS_clock_gettime, clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

bool IsWithin(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string_view BaseName(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

bool Defines(std::string_view entry, std::string_view name) {
  return entry.starts_with(name) && entry.size() > name.size() && entry[name.size()] == '=';
}

const char* FindVariable(char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (Defines(*environment, name)) return *environment + name.size() + 1;
  }
  return nullptr;
}

bool IsListed(std::string_view name, std::string_view words, bool prefix) {
  while (!words.empty()) {
    const std::string_view word(words.data(), std::min(words.find(' '), words.size()));
    if (prefix ? name.starts_with(word) : name == word) return true;
    if (word.starts_with('*') && name.ends_with({word.data() + 1, word.size() - 1})) return true;
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return false;
}

}  // namespace lockstep::engine::preload
