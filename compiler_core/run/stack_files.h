#pragma once

// The files in which a run leaves call stacks for two experiments of explain/loop/native_places.h.
// A stack is a sequence of loop::Frame, innermost first. Guest code includes this header.
//
//     allocation      the stack that allocated a block with the last tag that is filled
//     turns           the Turns of all processes, each process's in the order in which they came
//     turn.KEY        the stack at the first Turn with that key

#include <cstdint>

namespace lockstep::engine {

inline constexpr char kAllocationFile[] = "allocation";
inline constexpr char kTurnsFile[] = "turns";
inline constexpr char kTurnStackFile[] = "turn";

// A heap block's tag is a number below this, which stands for the calls that allocated it.
inline constexpr uint32_t kTags = 1 << 20;

// A thread has come to a lock, or has begun its work.
struct Turn {
  // NumberOfProgram of the process's executable.
  uint32_t program;
  // In the order of creation.
  uint32_t thread;
  // The lock's address. Zero for the start of a thread's work.
  uint64_t lock;
  uint64_t key;
};

}  // namespace lockstep::engine
