#pragma once

// What the follower (follower.h) does at the system calls of a program that bypasses libc. The
// kernel carries each call out as it was made, but for a converted deadline or another path. The
// follower then logs what the call did to files and sockets, and overwrites the answer where a hook
// would have given another.

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <ctime>
#include <string_view>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

struct FollowedCall {
  int thread;
  int64_t number;
  std::array<uint64_t, 6> arguments;
  // The call creates a file.
  bool is_new;
  // The deadline or the length of a wait, as the program gave it.
  timespec deadline;
  // The index of an argument that points to a substitute for the length of the call, or zero.
  int substituted;
  // The follower's descriptor for the run's version of a file that is being opened, or zero.
  int machine_file;
};

void BeforeCall(FollowedCall& call);
void AfterCall(const FollowedCall& call, int64_t result);

// Opens a file in the thread's folder under /proc, such as "cwd". Returns -errno on failure.
long OpenOfThread(int thread, std::string_view name, int flags);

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

}  // namespace lockstep::engine::preload
