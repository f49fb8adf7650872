#include "compiler_core/probes/rtc/dump_capture.h"

#include <sys/mman.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "compiler_core/probes/llvm/guest/dump_reader.h"
#include "compiler_core/probes/tap/child.h"
#include "compiler_core/trace/raw_file.h"

namespace lockstep::engine {
namespace {

std::mutex standard_error;

// hipRTC compiles in a folder with a random name, such as comgr-3f2a1c, which ends up in each
// module's name. This replaces the random part with zeros.
void MaskTemporaryFolders(std::span<char> text) {
  constexpr std::string_view kPrefix = "/comgr-";
  const std::string_view view(text.data(), text.size());
  for (size_t at = 0; (at = view.find(kPrefix, at)) != std::string_view::npos;) {
    for (at += kPrefix.size(); at < text.size(); ++at) {
      if (text[at] != '-' && std::isxdigit(static_cast<unsigned char>(text[at])) == 0) break;
      text[at] = '0';
    }
  }
}

}  // namespace

DumpCapture::DumpCapture()
    : turn_(standard_error), dumps_(memfd_create("lockstep-dumps", MFD_CLOEXEC)) {
  if (dumps_ < 0) return;
  error_ = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  // Use a raw system call, so that the preloaded library does not see the redirection.
  if (active()) syscall(SYS_dup3, dumps_, STDERR_FILENO, 0);
}

void DumpCapture::Finish(StageWriter& writer) {
  if (active()) {
    syscall(SYS_dup3, error_, STDERR_FILENO, 0);
    close(std::exchange(error_, -1));
  }
  if (dumps_ < 0) return;
  const off_t end = lseek(dumps_, 0, SEEK_END);
  const size_t size = std::max<off_t>(end, 0);
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, dumps_, 0);
  close(std::exchange(dumps_, -1));
  if (mapping == MAP_FAILED) return;
  MaskTemporaryFolders({static_cast<char*>(mapping), size});
  llvm_probe::DumpReader reader(writer);
  reader.Read({static_cast<char*>(mapping), size});
  reader.Finish();
  munmap(mapping, size);
  PassOn(reader.TakeMessages(), {});
}

// These two let a Python probe capture the dumps of an LLVM in its process. The stages go to
// `stage_file`, from which the probe copies them into the unit's own trace.
extern "C" [[gnu::visibility("default")]] DumpCapture* LockstepBeginDumps() {
  const UnseededHeap unseeded;
  return new DumpCapture;
}

extern "C" [[gnu::visibility("default")]] void LockstepEndDumps(DumpCapture* capture,
                                                                const char* stage_file) {
  const UnseededHeap unseeded;
  StageWriter writer(stage_file);
  capture->Finish(writer);
  delete capture;
}

}  // namespace lockstep::engine
