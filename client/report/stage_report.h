#pragma once

#include <ostream>
#include <span>
#include <vector>

#include "client/report/stage_table.h"
#include "client/report/styled_text.h"

namespace lockstep::client {

// One stage, or a stretch that is folded.
struct StageRow {
  int first = 0;
  int count = 1;
};

// Keeps the stages around a divergence; and where the runs have none, those that changed anything.
std::vector<StageRow> FoldStages(const StageTable& table, const UnitStages& stages);

StyledLine TableHeading(const StageTable& table);
StyledLine UnitHeading(const UnitStages& stages);
StyledLine StageLine(const StageTable& table, const UnitStages& stages, StageRow row);

void WriteStageReport(std::span<const StageTable> tables, bool folds, bool color,
                      std::ostream& out);

}  // namespace lockstep::client
