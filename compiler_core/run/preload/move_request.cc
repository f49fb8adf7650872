#include "compiler_core/run/preload/move_request.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "compiler_core/trace/wire.h"

namespace lockstep::engine::preload {
namespace {

using std::literals::operator""sv;

bool IsTraced() {
  char text[256] = "";
  const long file = Raw(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
  Raw(SYS_read, file, text, sizeof text - 1);
  Raw(SYS_close, file);
  return strstr(text, "\nTracerPid:\t0") == nullptr;
}

}  // namespace

const char** MoveRequest::AddAt(const char** end) {
  // A debugger would set its breakpoints in the old place.
  if (Shared().executable_shift == 0 || IsTraced()) return end;
  constexpr std::string_view kAudit = "LD_AUDIT=";
  text_ << kAudit << RunFolder() << "/" << wire::kMoverFile << "\0"sv;
  // The process may have become another user, or changed its root.
  if (Raw(SYS_faccessat, AT_FDCWD, text_.c_str() + kAudit.size(), R_OK) != 0) return end;
  *end++ = text_.c_str();
  *end++ = text_.c_str() + text_.view().size();
  text_ << wire::kMoveVariable << "=" << Shared().executable_shift;
  return end;
}

}  // namespace lockstep::engine::preload
