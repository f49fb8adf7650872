#include "compiler_core/run/preload/event_log.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// One write to a file in append mode, so that the events of two processes never mix.
bool Append(const char* bytes, size_t size) {
  PathBuffer path;
  path << RunFolder() << "/" << wire::kEventFile;
  // O_ASYNC has no effect here, but tells the supervisor's filter not to watch the call.
  const long file =
      Raw(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_ASYNC);
  if (file < 0) return false;
  const long written = Raw(SYS_write, file, bytes, size);
  Raw(SYS_close, file);
  return written == static_cast<long>(size);
}

}  // namespace

void Log(wire::Event::Type type, std::array<uint64_t, 4> values,
         std::initializer_list<std::string_view> strings,
         std::initializer_list<char* const*> lists) {
  if (!InRun()) return;
  const auto for_each_string = [&](auto visit) {
    for (const std::string_view text : strings) visit(text);
    for (char* const* list : lists) {
      for (; list != nullptr && *list != nullptr; ++list) visit(*list);
    }
  };
  size_t size = sizeof(wire::Event);
  for_each_string([&](std::string_view text) { size += text.size() + 1; });

  char small[1024];
  char* buffer = small;
  if (size > sizeof small) {
    const long address =
        Raw(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address < 0) {
      Shared().events_lost = 1;
      return;
    }
    buffer = reinterpret_cast<char*>(address);
  }

  wire::Event event{static_cast<uint32_t>(size), type, static_cast<uint64_t>(RealProcessId()), {}};
  std::ranges::copy(values, event.values);
  memcpy(buffer, &event, sizeof event);
  char* at = buffer + sizeof event;
  for_each_string([&](std::string_view text) {
    at = std::ranges::copy(text, at).out;
    *at++ = '\0';
  });
  if (!Append(buffer, size)) Shared().events_lost = 1;
  if (buffer != small) Raw(SYS_munmap, buffer, size);
}

}  // namespace lockstep::engine::preload
