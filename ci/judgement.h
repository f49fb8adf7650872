#pragma once

// Decides whether a change passes in CI.
//
// Each check of the change (the head) is paired with the same check of its merge base. A finding of
// the head is accepted if the suite file lists its ids, known if the base has it too, and new if
// the base would have shown it and did not. Otherwise it is undecided. A finding that only the base
// has is fixed. New and undecided findings fail the build; known ones do with `fail_on_known`, and
// warnings only under --strict. findings/ defines when two findings are the same.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/options/suite.h"
#include "proto/check.pb.h"

namespace lockstep::ci {

// A check of a change, and the same check of its merge base if there is one.
struct CheckPair {
  v1::Check head;
  std::optional<v1::Check> base;
};

// Ordered from best to worst.
enum class Outcome : uint8_t { kPassed, kCancelled, kError, kFailed };

struct Judgement {
  // In the order in which reports list them.
  enum class Standing : uint8_t { kNew, kUndecided, kKnown, kFixed, kAccepted };

  struct Item {
    Standing standing = Standing::kNew;
    bool fails = false;
    // Both point into the pairs that were judged.
    const v1::Check* check = nullptr;
    const v1::Finding* finding = nullptr;
    // See findings/identity.h.
    std::vector<std::string> ids;
    // Why the finding is undecided, or the reason that the suite file gives for accepting it.
    std::string reason;
  };

  Outcome outcome = Outcome::kPassed;
  // One line, such as "1 new, 2 known". It quotes no text from the command or the tree.
  std::string summary;
  // Most important first.
  std::vector<Item> items;
};

Judgement Judge(const std::vector<CheckPair>& pairs, const client::CiSettings& settings);

}  // namespace lockstep::ci
