#include "compiler_core/run/preload/call_stack.h"

#include <fcntl.h>
#include <link.h>
#include <unwind.h>

#include <cstring>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// What is known of a return address.
struct Call {
  uintptr_t address;
  uint64_t digest;
  // The size of the calling function's frame. Zero if the unwinder does not know it.
  uintptr_t frame_size;
  bool is_unwound;
};

Call& CallAt(uintptr_t address) {
  constexpr size_t kCalls = 1 << 16;
  static Call calls[kCalls];
  Call& call = calls[Mix(address, 0) % kCalls];
  if (call.address != address) {
    const Module module = ModuleOf(address);
    call = {address, Mix(HashOfName(BaseName(module.path)), address - module.base)};
  }
  return call;
}

uintptr_t FrameAbove(uintptr_t frame) {
  uintptr_t frames[] = {frame, 0};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto* found = static_cast<uintptr_t*>(data);
        if (_Unwind_GetCFA(context) <= found[0]) return _URC_NO_REASON;
        found[1] = _Unwind_GetCFA(context);
        return _URC_END_OF_STACK;
      },
      frames);
  return frames[1];
}

// On x86-64 the return address lies just below the canonical frame address.
uintptr_t ReturnAddressAt(uintptr_t frame) { return reinterpret_cast<uintptr_t*>(frame)[-1]; }

// A frame is written once the next one has shown where it ends.
struct Walk {
  static constexpr int kMostFrames = 200;

  void Add(_Unwind_Context* context) {
    const uintptr_t bottom = _Unwind_GetCFA(context);
    for (uintptr_t at = top; is_pending && accessed != 0 && at < bottom; at += sizeof at) {
      if (*reinterpret_cast<uintptr_t*>(at) == accessed)
        frame.pointers |= uint64_t{1} << (at - top) / sizeof at % 64;
    }
    if (is_pending) Raw(SYS_write, file, &frame, sizeof frame);
    top = bottom;

    int is_exact = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &is_exact) - (is_exact != 0 ? 0 : 1);
    const Module module = ModuleOf(address);
    // The signal handler returns to the C library, so skip that as well as this library.
    is_pending = module.end != 0 && module.base != own_base && (is_pending || !IsInLibc(address));
    if (!is_pending) return;
    frame = {.offset = address - module.base};
    // DWARF's numbers for rbx, rbp and r12 to r15.
    for (const int number : {3, 6, 12, 13, 14, 15})
      frame.registers = Mix(frame.registers, _Unwind_GetGR(context, number));
    if (module.path[0] == '\0') {
      Raw(SYS_readlinkat, 0, "/proc/self/exe", frame.module, sizeof frame.module - 1);
    } else {
      strncpy(frame.module, module.path, sizeof frame.module - 1);
    }
  }

  long file;
  uintptr_t accessed;
  uintptr_t own_base = ModuleOf(reinterpret_cast<uintptr_t>(&ModuleOf)).base;
  uintptr_t top = 0;
  bool is_pending = false;
  int count = 0;
  loop::Frame frame = {};
};

}  // namespace

Module ModuleOf(uintptr_t address) {
  Module found{.begin = address};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        Module& module = *static_cast<Module*>(data);
        for (int i = 0; i < info->dlpi_phnum; ++i) {
          const ElfW(Phdr) & segment = info->dlpi_phdr[i];
          const uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
          if (segment.p_type != PT_LOAD || module.begin - begin >= segment.p_memsz) continue;
          module = {info->dlpi_name, info->dlpi_addr, begin, begin + segment.p_memsz};
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

uint64_t CallerOf(const void* frame) {
  const auto own = reinterpret_cast<uintptr_t>(frame);
  Call& inner = CallAt(ReturnAddressAt(own));
  if (!inner.is_unwound) {
    const uintptr_t above = FrameAbove(own);
    inner.frame_size = above != 0 ? above - own : 0;
    inner.is_unwound = true;
  }
  // A large frame may come from alloca, and then has another size in each call.
  constexpr uintptr_t kLargestFrame = 1024;
  const uint64_t digest = inner.digest;
  if (inner.frame_size == 0 || inner.frame_size > kLargestFrame) return digest;
  return Mix(digest, CallAt(ReturnAddressAt(own + inner.frame_size)).digest);
}

uintptr_t WriteStack(long file, const ScatteredBlock& accessed) {
  Walk walk{file, accessed.address};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        Walk& self = *static_cast<Walk*>(data);
        self.Add(context);
        return ++self.count < Walk::kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return walk.top;
}

bool SaveStack(std::string_view name) {
  PathBuffer path;
  path << RunFolder() << "/" << name;
  const long file =
      Raw(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) WriteStack(file, {});
  Raw(SYS_close, file);
  return file >= 0;
}

bool IsInLibc(uintptr_t instruction) {
  static Module libc;
  if (libc.end == 0) libc = ModuleOf(reinterpret_cast<uintptr_t>(&SystemMemalign));
  return libc.begin <= instruction && instruction < libc.end;
}

}  // namespace lockstep::engine::preload
