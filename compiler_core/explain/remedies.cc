#include "compiler_core/explain/remedies.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler_core/probes/registry.h"

namespace lockstep {
namespace {

constexpr int kFirstSeed = 3001;
constexpr int kRuns = 4;
// The outcome of an order can have just two values, and four runs then agree one time in eight.
constexpr int kRunsForOrders = 8;

bool IsOrder(Dimension dimension) {
  return dimension == Dimension::kHeap || dimension == Dimension::kHashSeed;
}

// The number of runs that agreed, or zero.
absl::StatusOr<int> Verify(Lab& lab, const Subject& subject, const Cause& cause,
                           const Remedy& remedy) {
  const Dimension dimension = *cause.dimension;
  const int count = IsOrder(dimension) ? kRunsForOrders : kRuns;
  std::vector<Trial> trials;
  for (int i = 0; i < count; ++i) {
    const uint64_t value = i < 2 ? cause.runs[i]->conditions[dimension]
                                 : lab.source().Varied(dimension, kFirstSeed + i);
    trials.push_back({{.job = subject.job,
                       .conditions = cause.runs[0]->conditions.With(dimension, value),
                       .amendment = remedy.amendment}});
  }
  const size_t outputs =
      std::min(subject.outputs(*cause.runs[0]).size(), subject.outputs(*cause.runs[1]).size());
  // The pair that differed comes first, as it refutes most remedies.
  for (const int size : {2, count}) {
    ASSIGN_OR_RETURN(const std::vector<Run> runs,
                     lab.Try(std::span(trials).first(size), "try: " + remedy.text));
    for (const Run& run : runs) {
      if (!run->succeeded() || subject.outputs(*run).size() < outputs ||
          subject.Differ(runs[0], run))
        return 0;
    }
  }
  return count;
}

}  // namespace

absl::StatusOr<Cure> FindCure(Lab& lab, const Subject& subject, const Cause& cause,
                              const Step& step) {
  Cure cure{AdviceFor(*cause.dimension)};
  for (const Probe* probe : AllProbes()) {
    if (std::string advice = probe->Advice(step, *cause.dimension); !advice.empty())
      cure.text = std::move(advice);
    for (const Remedy& remedy : probe->Remedies(step, *cause.dimension)) {
      const std::string text = absl::StrReplaceAll(remedy.text, {{"{tree}", step.trace.tree}});
      ASSIGN_OR_RETURN(cure.runs, Verify(lab, subject, cause, remedy));
      if (cure.runs != 0) {
        cure.text = text;
        return cure;
      }
      cure.failed.push_back(text);
    }
  }
  return cure;
}

std::string AdviceFor(Dimension cause) {
  switch (cause) {
    case Dimension::kHeap:
      return "look in that stage for a container that is keyed, hashed or sorted by address";
    case Dimension::kHashSeed:
      return "sort the set or hash table before its order is used";
    case Dimension::kProcessId:
      return "keep process ids, and names made from them, out of the output";
    case Dimension::kTime:
      return "take the date from SOURCE_DATE_EPOCH, or leave it out";
    case Dimension::kRandom:
      return "seed the generator, and keep the names of temporary files out of the output";
    case Dimension::kThreads:
      return "order results by their inputs and not by when jobs end, and declare every dependency";
    case Dimension::kPath:
      return "keep absolute paths out of the output, or build in one fixed folder";
    case Dimension::kFileTime:
      return "give the inputs a fixed modification time, or leave it out of the output";
    case Dimension::kDirectoryOrder:
      return "sort the directory listing before using it";
    case Dimension::kLocale:
      return "set LC_ALL and TZ for this step";
    case Dimension::kHistory:
      return "keep counters and caches with the program, not in a module or a class";
    case Dimension::kBlockOrder:
      return "visit blocks in an order that the control flow gives, or repeat until nothing "
             "changes";
    case Dimension::kEnvironment:
      return "keep the host name, user, umask and environment out of the output";
  }
  return "";
}

}  // namespace lockstep
