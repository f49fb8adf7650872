#pragma once

// Makes the threads of a process take turns, in an order that follows from the run's seed.
//
// One thread at a time has the turn. It keeps the turn until it blocks, or until the order has it
// step aside at a *point*: a lock, an allocation or a yield. A thread that reaches a point without
// having the turn parks there. Before the next thread is chosen, all others must have parked or
// fallen asleep in the kernel, which /proc tells. So the choice does not depend on who woke first,
// and nothing has to be known about what a thread waits for.
//
// - In the ascending order, and when threads are held, a new thread goes first and then runs until
//   it blocks. That is close to a run with one thread.
// - In the descending order, the creator goes on and the last thread starts first. Threads step
//   aside at some of their points, for the thread that has done so least often. So results arrive
//   in reverse, whether the work is divided beforehand or taken from a queue.
// - In a shuffled order, the seed picks the points and the next thread.
//
// A thread that blocks or spins where no hook sees it is noticed by a parked one, and loses its
// turn. Taking turns costs parallelism, so a process has a budget of CPU time during which threads
// are held back, and of switches. Once either is spent, its threads run freely.

#include <atomic>
#include <cstdint>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

struct OrderedThread;

inline Order ThreadOrder() { return OrderOf(Shared().threads); }
inline bool ThreadsAscend() {
  return ThreadOrder() == Order::kPlain || ThreadOrder() == Order::kAscending;
}

// Set while this process's threads take turns. Check this first in a frequent hook.
inline constinit std::atomic<bool> threads_take_turns;

// The creator of a thread calls the first two of these around its creation, and the new thread
// calls the others around its work. `thread` may be null, for a thread that will run freely.
OrderedThread* BeforeThreadCreation();
void AfterThreadCreation(OrderedThread* thread, bool was_created);
void BeginThread(OrderedThread* thread);
void EndThread();

enum class Point : uint8_t { kLock, kAllocation, kYield, kStartOfWork };
void ReachPoint(Point point);
// The point before a lock. `frame` is the canonical frame address of the hook that will take it.
void ReachLock(const void* object, const void* frame);
// Call this as a thread begins its work, or its share of a parallel region.
void NoteStartOfWork();

// While an object of this class exists, its thread reaches no point. That is for code in which a
// parked thread would keep all others from going on.
class NoPoints {
 public:
  NoPoints();
  NoPoints(const NoPoints&) = delete;
  NoPoints& operator=(const NoPoints&) = delete;
  ~NoPoints();

 private:
  ErrnoKeeper keeper_;
  bool was_set_;
};

// Gives up the turn for a call that may block, and afterwards waits for a new one. `object` is what
// the call waits for, if whoever wakes it is sure to use Waking. `mutex` is one that the call
// unlocks and takes again.
class Blocking {
 public:
  explicit Blocking(const void* object = nullptr, const void* mutex = nullptr);
  Blocking(const Blocking&) = delete;
  Blocking& operator=(const Blocking&) = delete;
  ~Blocking();

  bool is_ordered() const { return is_ordered_; }

 private:
  bool is_ordered_;
};

// Stands around a call that unlocks, signals or posts `object`, and lets the woken threads park.
class Waking {
 public:
  explicit Waking(const void* object);
  Waking(const Waking&) = delete;
  Waking& operator=(const Waking&) = delete;
  ~Waking();

 private:
  const void* object_;
  bool has_sleepers_;
};

// Returns once every other thread has parked or is asleep.
void LetOthersSettle();

// How often a thread has been given the turn.
uint64_t TurnsSoFar();

// The letter that /proc has for the state of any thread, or zero if the thread is gone.
char KernelStateOf(int id);

// Call this in the child of a fork, which has no other threads.
void ForgetThreads();

}  // namespace lockstep::engine::preload
