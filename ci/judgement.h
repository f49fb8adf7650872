#pragma once

// Which findings a change brought, which its base has too, and which it fixed.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/options/suite.h"
#include "proto/check.pb.h"

namespace lockstep::ci {

// A check of a change, and the same of its merge base.
struct CheckPair {
  v1::Check head;
  std::optional<v1::Check> base;
};

// Worst last.
enum class Outcome : uint8_t { kPassed, kCancelled, kError, kFailed };

struct Judgement {
  // In the order of a report.
  enum class Standing : uint8_t { kNew, kUndecided, kKnown, kFixed, kAccepted };

  struct Item {
    Standing standing = Standing::kNew;
    bool fails = false;
    // Both point into the pairs that were judged.
    const v1::Check* check = nullptr;
    const v1::Finding* finding = nullptr;
    // One for each of its sites, or else units. They stay the same when lines move.
    std::vector<std::string> ids;
    // Why it is undecided, or accepted.
    std::string reason;
  };

  Outcome outcome = Outcome::kPassed;
  // In a line, in Lockstep's own words alone.
  std::string summary;
  // Most important first.
  std::vector<Item> items;
};

Judgement Judge(const std::vector<CheckPair>& pairs, const client::CiSettings& settings);

// With kNotBuilt, an output that it reached was not written: that is up to date, or no part of the
// build.
enum class Presence : uint8_t { kThere, kGone, kCannotTell, kNotBuilt };

// Whether a later check of the same work has that finding of an earlier one, counting from 0.
Presence LookFor(const v1::Check& earlier, int finding, const v1::Check& later);

// Whether it ran far enough to say what its commit does.
bool CanBeBaseline(const v1::Check& check);

}  // namespace lockstep::ci
