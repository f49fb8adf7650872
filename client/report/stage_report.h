#pragma once

// Prints a StageTable. A stage's row has a sign for how the runs compare, a letter for each run
// (the same letter means the same digest, and "-" that the run lacks the stage), the start of the
// shown run's digest, and the stage's name and subject:
//
//   ! ABAB 1f3a9c07   GVNPass on main

#include <ostream>
#include <span>
#include <vector>

#include "client/report/stage_table.h"
#include "client/report/styled_text.h"

namespace lockstep::client {

// One stage, or `count` consecutive stages that are folded into one row.
struct StageRow {
  int first = 0;
  int count = 1;
};

// Folds consecutive uninteresting stages. It keeps the top-level stages, those where the runs
// diverge, and the neighbours of a lasting divergence. If the table has no lasting divergence, it
// also keeps each stage that changed its subject.
std::vector<StageRow> FoldStages(const StageTable& table, const UnitStages& stages);

StyledLine TableHeading(const StageTable& table);
StyledLine UnitHeading(const UnitStages& stages);
StyledLine StageLine(const StageTable& table, const UnitStages& stages, StageRow row);

void WriteStageReport(std::span<const StageTable> tables, bool folds, bool color,
                      std::ostream& out);

}  // namespace lockstep::client
