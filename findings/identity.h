#pragma once

// When two findings are the same.
//
// A finding is identified by its kind, cause, targets and stage, and by the places where it shows:
// the files of its source lines or, if it has none, its units. Each place gives one id, which is
// the first ten hex digits of a digest, such as "3fa91c07be". Line numbers are left out, so an id
// survives edits that move lines. If a check has the same id again, the repeats are numbered:
// "3fa91c07be-2". Users store ids in `[ci.accepted]`, so the way they are computed must not change.
//
// Two checks of one defect need not describe it alike: one may not have been explained yet, or may
// name another of its causes first. IsSameDefect allows for that. IsDuplicate does not, since it is
// used to drop findings, and nothing may be lost then.

#include <string>
#include <vector>

#include "proto/check.pb.h"

namespace lockstep::findings {

using Ids = std::vector<std::string>;

// The ids of each finding of the check, in the order of its findings.
std::vector<Ids> IdsOf(const v1::Check& check);

// Whether two findings, each given with the check that has it, are about one defect.
bool IsSameDefect(const v1::Check& first_check, const v1::Finding& first,
                  const v1::Check& second_check, const v1::Finding& second);

// Whether two findings of one check say the same about exactly the same units.
bool IsDuplicate(const v1::Finding& first, const v1::Finding& second);

// The distinct names of the finding's units, sorted. There is always at least one.
std::vector<std::string> UnitsOf(const v1::Finding& finding);

// Whether `finding` lists the unit that `other` has at `index`. A variant is one unit, whichever
// test compiled it.
bool ListsUnit(const v1::Finding& finding, const v1::Finding& other, int index);

bool ShareAUnit(const v1::Finding& first, const v1::Finding& second);

// Whether the main cause of either finding is among the causes of the other.
bool ShareACause(const v1::Finding& first, const v1::Finding& second);

}  // namespace lockstep::findings
