#pragma once

// What the follower (follower.h) does to a program that has just been executed.
//
// The kernel leaves the arguments, the variables and the auxiliary vector on the stack. The
// follower seeds the random bytes among them. For a static program it also moves them down, which
// moves the stack, fills the stack below, and asks glibc's malloc to fill new blocks.
//
// Some conditions take a system call that only the program itself can make. On x86-64 the follower
// puts each such *errand* in the place of the program's first call, which is then made again.

#include <sys/user.h>

#include <array>
#include <cstdint>

#include "compiler_core/run/preload/elf_program.h"

namespace lockstep::engine::preload {

class ProgramStart {
 public:
  // For a program that stays followed. `heap_start` is where its first call of brk would put the
  // heap.
  void Begin(int thread, ProgramKind kind, bool traps_cycles, uint64_t heap_start);
  // For one that is let go after its errands.
  void BeginLeaving(bool traps_cycles);

  // Call this at each stop of a system call. Returns whether the stop belongs to an errand.
  bool RunErrand(int thread, bool is_entry);

 private:
  using Errand = std::array<uint64_t, 6>;
  void Add(const Errand& errand) { errands_[waiting_++] = errand; }
  uint64_t MoveStack(int thread, uint64_t top, uint64_t end_of_variables, uint64_t end);

  // Each is the number of a call, and its arguments.
  std::array<Errand, 3> errands_;
  size_t waiting_;
  bool is_on_errand_;
  user_regs_struct interrupted_;
  // Where the list of variables points to one that only malloc is meant to see, or zero.
  uint64_t hidden_variable_;
};

}  // namespace lockstep::engine::preload
