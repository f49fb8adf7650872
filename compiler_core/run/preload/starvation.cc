#include "compiler_core/run/preload/starvation.h"

#include <algorithm>
#include <utility>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// Less work than this is mostly done before a second thread has started, under the system too.
constexpr int64_t kShortestLongTurn = kMillisecond;

// All times are CPU times of the process.
struct Round {
  int64_t length;
  // Of those during which another thread waited.
  int64_t longest_turn;
};

Round round;
int64_t turn_start;
bool is_last_turn;

// Returns the time since the last call.
int64_t Lap() {
  const int64_t now = CpuTimeOfProcess(RealProcessId());
  return now - std::exchange(turn_start, now);
}

}  // namespace

void NoteFirstWaiter() {
  if (ThreadOrder() != Order::kDescending) return;
  const int64_t length = round.length + Lap();
  if (std::exchange(is_last_turn, false) && round.longest_turn >= kShortestLongTurn &&
      4 * round.longest_turn >= 3 * length)
    Shared().starved_threads = 1;
  round = {};
}

void NoteTurn(bool is_last) {
  if (ThreadOrder() != Order::kDescending) return;
  const int64_t length = Lap();
  round = {round.length + length, std::max(round.longest_turn, length)};
  is_last_turn = is_last;
}

}  // namespace lockstep::engine::preload
