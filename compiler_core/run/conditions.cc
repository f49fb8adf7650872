#include "compiler_core/run/conditions.h"

#include <algorithm>

namespace lockstep::engine {
namespace {

constexpr uint64_t kDay = uint64_t{24} * 60 * 60;
// Adding this to any time changes its year, month, day, weekday, hour, minute and second.
constexpr uint64_t kCalendarStep = 400 * kDay + uint64_t{13} * 60 * 60 + uint64_t{31} * 60 + 17;
// All process ids have the same number of digits, and so have all hash seeds. A longer string could
// move objects on the heap, and so vary a second dimension.
constexpr uint64_t kFirstProcessId = 1000;
constexpr uint64_t kFirstHashSeed = 1'000'000'000;
// How many times slower the second run's machine seems.
constexpr uint64_t kSlowness = 8;

// Packs a seed and an order into one value, which is never kSystemValue.
uint64_t Ordered(uint64_t seed, Order order) { return (seed | 1) << 2 | static_cast<int>(order); }

uint64_t Tomorrow(int64_t now) { return (now / kDay + 1) * kDay + 60; }

// The value of a dimension that is not varied.
uint64_t Held(Dimension dimension, int64_t now) {
  switch (dimension) {
    case Dimension::kProcessId:
      return kFirstProcessId;
    case Dimension::kTime:
      return Tomorrow(now);
    case Dimension::kHashSeed:
      return kFirstHashSeed;
    case Dimension::kHeap:
    case Dimension::kThreads:
    case Dimension::kDirectoryOrder:
    case Dimension::kBlockOrder:
      return Ordered(0, Order::kPlain);
    default:
      return kCallersValue;
  }
}

}  // namespace

Conditions Conditions::With(Dimension dimension, uint64_t value) const {
  Conditions changed = *this;
  changed[dimension] = value;
  return changed;
}

uint64_t ConditionSource::Varied(Dimension dimension, int index) const {
  const uint64_t stream = Mix(seed, StreamOf(dimension));
  const uint64_t first = Mix(stream, 0) >> 34;
  const uint64_t own = Mix(stream, index) >> 34;
  const auto step = static_cast<uint64_t>(index);
  switch (dimension) {
    case Dimension::kHeap:
    case Dimension::kThreads:
    case Dimension::kDirectoryOrder:
      if (index < 2) return Ordered(first, index == 0 ? Order::kAscending : Order::kDescending);
      return (Ordered(own, Order::kShuffled) & ~kInterleaved) | (index % 2 == 0 ? kInterleaved : 0);
    case Dimension::kProcessId:
      // The step is odd and prime, so 8,000 runs pass before an id comes again.
      return kFirstProcessId + (first + step * 1237) % 8000;
    case Dimension::kTime:
      return Tomorrow(now) + first % (kDay / 2) +
             (index < 2 ? step * kCalendarStep : own % kCalendarStep);
    case Dimension::kHashSeed:
      return kFirstHashSeed + (index < 2 ? first / 4 * 4 + 1 + step : own / 4 * 4);
    case Dimension::kHistory:
      if (index == 0) return kCallersValue;
      return Ordered(own, index == 1 ? Order::kDescending : Order::kShuffled);
    case Dimension::kBlockOrder:
      return Ordered(own, Order::kShuffled);
    case Dimension::kFileTime:
      return kCallersValue + (index < 2 ? step * kCalendarStep : own % kCalendarStep);
    case Dimension::kLocale:
      // The low bit picks the locale, the rest the time zone. Every fourth value is for Turkish.
      return index < 2 ? 2 + step : 4 + own + (index % 4 == 2 ? uint64_t{1} << 32 : 0);
    case Dimension::kElapsedTime:
      if (index < 2) return index == 0 ? kCallersValue : kSlowness;
      return 2 + own % (kSlowness - 2) +
             (index > kSystemRun && !std::ranges::all_of(varied, DiffersBetweenRuns) ? kSlowCycles
                                                                                     : 0);
    case Dimension::kMemory:
      // The second run's pattern has its high bit set, so that it makes no valid pointer, size or
      // character. Some later ones make positive numbers.
      if (index > kSystemRun && index % 2 == 0) return 1 + (2 + own % 0x7e);
      return index == 0 ? kCallersValue : 1 + (0x80 | (first + step * 2) % 0x7e);
    case Dimension::kCpuCount:
      if (index < 4) return index % 2 == 0 ? kCallersValue : kFewerCpus;
      return index % 2 == 0 ? kOneCpu : kFewerCpus;
    case Dimension::kCpuModel:
      return kCallersValue + step % 2;
    case Dimension::kMemorySize:
      // The percentage of the memory that is taken away.
      if (index < 2) return index == 0 ? kCallersValue : 50;
      return 10 + own % 40;
    case Dimension::kInode:
      return index == 0 ? kCallersValue : 2 + own;
    case Dimension::kLeftovers:
      return kAfterEarlierRun;
    default:
      // The low bit alternates, so the first two runs differ even where there are only two choices.
      return (own + 1) * 2 + step % 2;
  }
}

Conditions ConditionSource::Controlled(int index) const {
  Conditions conditions;
  for (const Dimension dimension : AllDimensions()) {
    if (left.contains(dimension)) continue;
    if (dimension == Dimension::kHashSeed && inherits_hash_seed) continue;
    const bool varies = varied.contains(dimension) && dimension != Dimension::kBlockOrder &&
                        dimension != Dimension::kLeftovers;
    conditions[dimension] = varies ? Varied(dimension, index) : Held(dimension, now);
  }
  return conditions;
}

Conditions ConditionSource::Unheld(int index) const {
  Conditions conditions = Controlled(index);
  for (const Dimension dimension : varied) {
    if (DiffersBetweenRuns(dimension)) conditions[dimension] = kSystemValue;
  }
  // Python would draw its hash seed from random numbers that are held, which varies nothing and
  // shifts all the numbers that follow.
  if (conditions[Dimension::kRandom] != kSystemValue)
    conditions[Dimension::kHashSeed] = Controlled(index)[Dimension::kHashSeed];
  // A wall clock at real speed would not be held, whatever its date.
  if (conditions[Dimension::kTime] != kSystemValue)
    conditions[Dimension::kElapsedTime] = Controlled(index)[Dimension::kElapsedTime];
  return conditions;
}

Conditions ConditionSource::ForRun(int index, int run_count) const {
  if (index < std::ssize(repeats)) return repeats[index];
  index -= static_cast<int>(repeats.size());
  run_count -= static_cast<int>(repeats.size());
  if (index >= 2 && index == std::min(kSystemRun, run_count - 1)) return Unheld(index);
  Conditions conditions = Controlled(index);
  if (real_process_ids && varied.contains(Dimension::kProcessId))
    conditions[Dimension::kProcessId] = kSystemValue;
  return conditions;
}

}  // namespace lockstep::engine
