#pragma once

// How the follower (follower.h) reads and changes the files, memory and registers of a thread that
// it has stopped.

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// Opens a file in the thread's folder under /proc, such as "cwd". Returns -errno on failure.
inline long OpenOfThread(int thread, std::string_view name, int flags) {
  PathBuffer path;
  path << "/proc/" << static_cast<uint64_t>(thread) << "/" << name;
  return Raw(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC);
}

// The memory of a followed thread. What cannot be read is zero.
struct Memory {
  void ReadBytes(uint64_t address, void* bytes, size_t size) const {
    Transfer(SYS_process_vm_readv, address, bytes, size);
  }
  void WriteBytes(uint64_t address, const void* bytes, size_t size) const {
    Transfer(SYS_process_vm_writev, address, const_cast<void*>(bytes), size);
  }
  template <typename T>
  T Read(uint64_t address) const {
    T value{};
    ReadBytes(address, &value, sizeof value);
    return value;
  }
  template <typename T>
  void Write(uint64_t address, const T& value) const {
    WriteBytes(address, &value, sizeof value);
  }
  // Calls `change` with a copy of the value, and writes the copy back.
  template <typename T, typename Change>
  void Edit(uint64_t address, Change change) const {
    T value = Read<T>(address);
    change(value);
    Write(address, value);
  }

  void Transfer(long call, uint64_t address, void* bytes, size_t size) const {
    const iovec local{bytes, size};
    const iovec remote{reinterpret_cast<void*>(address), size};
    Raw(call, thread, &local, 1, &remote, 1, 0);
  }

  int thread;
};

// A copy of a thread's registers.
struct Registers {
  explicit Registers(int id) : thread(id) { Transfer(PTRACE_GETREGSET); }
  void Store() { Transfer(PTRACE_SETREGSET); }

#ifdef __x86_64__
  auto& stack() { return all.rsp; }
  auto& result() { return all.rax; }
  auto& argument(int index) {
    return *std::array{&all.rdi, &all.rsi, &all.rdx, &all.r10, &all.r8, &all.r9}[index];
  }
#else
  auto& stack() { return all.sp; }
  auto& result() { return all.regs[0]; }
  auto& argument(int index) { return all.regs[index]; }
#endif

  void Transfer(int request) {
    iovec area{&all, sizeof all};
    Raw(SYS_ptrace, request, thread, NT_PRSTATUS, &area);
  }

  int thread;
  user_regs_struct all{};
};

}  // namespace lockstep::engine::preload
