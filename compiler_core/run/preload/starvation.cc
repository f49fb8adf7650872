#include "compiler_core/run/preload/starvation.h"

#include <utility>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// A shorter turn may be no more than a few page faults.
constexpr int64_t kShortestLongTurn = 2 * kMillisecond;

struct Turn {
  // In CPU time of the process.
  int64_t length;
  bool is_workers;
  bool is_last;
  bool is_excused;
};

struct Round {
  int64_t length;
  int turns_of_workers;
  // Of those during which another thread waited.
  Turn longest;
};

Round round;
Turn turn;
int64_t turn_start;

void EndTurn() {
  const int64_t now = CpuTimeOfProcess(RealProcessId());
  turn.length = now - std::exchange(turn_start, now);
  round.length += turn.length;
  round.turns_of_workers += turn.is_workers ? 1 : 0;
}

}  // namespace

void NoteFirstWaiter() {
  if (ThreadOrder() != Order::kDescending) return;
  EndTurn();
  const Turn& longest = round.longest;
  if (std::exchange(turn.is_last, false) && longest.length >= kShortestLongTurn &&
      4 * longest.length >= 3 * round.length &&
      round.turns_of_workers > (longest.is_workers ? 1 : 0))
    Shared().starved_threads = 1;
  round = {};
}

void NoteTurn(bool is_main_thread, bool is_last) {
  if (ThreadOrder() != Order::kDescending) return;
  EndTurn();
  if (!turn.is_excused && turn.length > round.longest.length) round.longest = turn;
  turn = {.is_workers = !is_main_thread, .is_last = is_last};
}

void ExcuseTurn() { turn.is_excused = true; }

}  // namespace lockstep::engine::preload
