#pragma once

#include <string>
#include <vector>

#include "compiler_core/explain/causes.h"
#include "compiler_core/explain/lab.h"
#include "compiler_core/probes/probe.h"

namespace lockstep {

struct Cure {
  // A verified remedy, or else advice.
  std::string text;
  // The runs in which it gave equal outputs. Zero for advice.
  int runs = 0;
  std::vector<std::string> failed;
};

// Tries the probes' remedies for a confirmed cause at `step`, with only that cause varied.
absl::StatusOr<Cure> FindCure(Lab& lab, const Subject& subject, const Cause& cause,
                              const Step& step);

// What to look for when the source has to be mended.
std::string AdviceFor(Dimension cause);

}  // namespace lockstep
