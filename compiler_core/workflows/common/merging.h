#pragma once

// Merges checks that ran as parts of one: targets, shards of a suite, or shares of the runs.
//
// The caller adds the part's runs to the whole, since only it knows how they line up, and AddPart
// adds the rest. When all parts are in, findings::Sort orders the findings and Combine, in
// judge/judge.h, gives the verdict.

#include <algorithm>
#include <cstdint>
#include <functional>

#include "proto/check.pb.h"

namespace lockstep::engine {

// What a part compared.
enum class Work : uint8_t {
  kRepeated,  // The same units, outputs and tests as the other parts, so they count once.
  kDistinct,  // Units, outputs and tests of its own, which add to the counts.
};

// Adds a part's findings, experiments, hidden paths and counts. `first_run` is the index that its
// first run has in `whole`. A finding that an earlier part has reported already is left out.
void AddPart(const v1::Check& part, int first_run, Work work, v1::Check& whole);

// Appends those items of `more` to a repeated field whose keys are not in it yet.
template <typename List, typename Key = std::identity>
void AddNew(const List& more, List& list, Key key = {}) {
  for (const auto& item : more) {
    if (std::ranges::count(list, std::invoke(key, item), key) == 0) *list.Add() = item;
  }
}

}  // namespace lockstep::engine
