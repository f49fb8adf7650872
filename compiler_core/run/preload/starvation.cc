#include "compiler_core/run/preload/starvation.h"

#include <algorithm>
#include <utility>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// A shorter turn may be no more than a few page faults.
constexpr int64_t kShortestLongTurn = 2 * kMillisecond;

struct Turn {
  bool is_workers;
  bool is_excused;
};

// Its lengths are CPU times of the process.
struct Round {
  // The longest turns that may have starved others: of the main thread, and of a worker.
  int64_t of_main;
  int64_t of_worker;
  // The longest of the workers' other turns, or zero.
  int64_t of_others;
  // Since the longest turn of a worker, another has stepped aside at a lock, and so still had work.
  bool was_work_left;
};

Round round;
Turn turn;
int64_t turn_start;

void EndTurn(bool have_others_waited) {
  const int64_t now = CpuTimeOfProcess(RealProcessId());
  int64_t length = now - std::exchange(turn_start, now);
  int64_t& longest = turn.is_workers ? round.of_worker : round.of_main;
  if (have_others_waited && !turn.is_excused && length > longest) {
    std::swap(length, longest);
    round.was_work_left &= !turn.is_workers;
  }
  if (turn.is_workers) round.of_others = std::max(round.of_others, length);
}

bool Starves(int64_t length, int64_t others) {
  return length >= kShortestLongTurn && others != 0 && length >= 2 * others;
}

}  // namespace

void EndRound() {
  if ((Starves(round.of_worker, round.of_others) && !round.was_work_left) ||
      Starves(round.of_main, std::max(round.of_worker, round.of_others)))
    Shared().starved_threads = 1;
  round = {};
}

void NoteFirstWaiter() {
  if (ThreadOrder() != Order::kDescending) return;
  EndTurn(/*have_others_waited=*/false);
  EndRound();
}

void NoteTurn(bool is_main_thread) {
  if (ThreadOrder() != Order::kDescending) return;
  EndTurn(/*have_others_waited=*/true);
  turn = {.is_workers = !is_main_thread};
}

void ExcuseTurn(bool is_at_lock) {
  turn.is_excused = true;
  round.was_work_left |= is_at_lock && turn.is_workers;
}

}  // namespace lockstep::engine::preload
