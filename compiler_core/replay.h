#pragma once

// Repeating the runs of a stored check.

#include <string>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep {

// The check's own request, for a tree that now lies at `root`, and with no environment.
v1::CheckRequest RequestAgain(const v1::Check& check, const std::string& root);

// The indexes of a finding's witnesses, or with null of the first two runs. Where the system chose
// for one, a run that was under control and gave the same stands in.
std::vector<int> WitnessesOf(const v1::Check& check, const v1::Finding* finding);

// Makes the request's first runs those, and leaves it only their targets.
void RepeatOnly(const v1::Check& check, const std::vector<int>& runs, v1::CheckRequest& request);

// The same before fresh runs of all targets, for a tree that has been edited since.
void RepeatFirst(const v1::Check& check, const std::vector<int>& runs, v1::CheckRequest& request);

struct Replayed {
  bool is_same = true;
  // A sentence for each run.
  std::vector<std::string> runs;
  // What is no longer as it was, and what Lockstep did not choose.
  std::vector<std::string> changes;
};

// `again` is the result of RepeatOnly. With `is_here`, its tree is on this machine.
Replayed JudgeReplay(const v1::Check& check, const std::vector<int>& runs, const v1::Check& again,
                     bool is_here);

}  // namespace lockstep
