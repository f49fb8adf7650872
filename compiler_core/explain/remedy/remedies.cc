#include "compiler_core/explain/remedy/remedies.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler_core/probes/probe.h"

namespace lockstep::engine::explain {
namespace {

bool IsOrder(Dimension dimension) {
  return dimension == Dimension::kHeap || dimension == Dimension::kHashSeed;
}

std::vector<Remedy> RemediesFor(const Step& step, Dimension cause) {
  std::vector<Remedy> remedies = RemediesOf(step, cause);
  for (Remedy& remedy : remedies) absl::StrReplaceAll({{"{tree}", step.trace.tree}}, &remedy.text);
  return remedies;
}

// Both remedies at once. A run can add arguments to only one program.
std::optional<Remedy> Combine(Remedy first, const Remedy& second) {
  Change& both = first.change;
  if (const Change& more = second.change; !more.program.empty()) {
    if (!both.program.empty() && both.program != more.program) return std::nullopt;
    both.program = more.program;
    both.called = more.called;
    for (size_t i = 0; i < more.arguments.size(); ++i) {
      if (std::ranges::count(both.arguments, more.arguments[i]) != 0) continue;
      both.arguments.push_back(more.arguments[i]);
      both.patterns.push_back(more.patterns[i]);
    }
  }
  both.variables.insert(second.change.variables.begin(), second.change.variables.end());
  absl::StrAppend(&first.text, ", and ", second.text);
  return first;
}

std::vector<Remedy> RemediesToTry(const Defect& defect, Dimension cause) {
  std::vector<Remedy> remedies = RemediesFor(defect.step, cause);
  if (!defect.feeder) return remedies;
  for (Remedy& remedy : RemediesFor(*defect.feeder, cause)) {
    if (std::ranges::count(remedies, remedy.text, &Remedy::text) == 0)
      remedies.push_back(std::move(remedy));
  }
  return remedies;
}

class Verifier {
 public:
  // A remedy together with those for the file's further causes, and the causes that have none.
  struct Plan {
    Remedy remedy;
    Dimensions uncured;
  };

  Verifier(Lab& lab, const Defect& defect)
      : lab_(lab),
        defect_(defect),
        fewest_outputs_(std::min(defect.watched.outputs(*defect.cause.runs[0]).size(),
                                 defect.watched.outputs(*defect.cause.runs[1]).size())) {}

  // Whether the remedy removes the defect from the two runs that differ in `cause` alone.
  absl::StatusOr<bool> Cures(const Remedy& remedy, const Cause& cause) {
    const Conditions pair[] = {cause.runs[0]->conditions, cause.runs[1]->conditions};
    return Agree(remedy, pair, "try: ");
  }

  // Adds to the remedy one for each further cause that it does not cure by itself.
  absl::StatusOr<Plan> Complete(const Remedy& remedy) {
    Plan plan{remedy};
    for (const Cause& other : defect_.all_causes) {
      if (!other.dimension || other.dimension == defect_.cause.dimension) continue;
      ASSIGN_OR_RETURN(bool cured, Cures(plan.remedy, other));
      for (const Remedy& more : RemediesToTry(defect_, *other.dimension)) {
        const std::optional<Remedy> both = cured ? std::nullopt : Combine(plan.remedy, more);
        if (!both) continue;
        ASSIGN_OR_RETURN(cured, Cures(*both, other));
        if (cured) plan.remedy = *both;
      }
      if (!cured) plan.uncured.insert(*other.dimension);
    }
    return plan;
  }

  // Returns the number of runs if all agree, else zero.
  absl::StatusOr<int> Verify(const Plan& plan) {
    const int count = IsOrder(*defect_.cause.dimension) ? kRunsForOrders : kRuns;
    std::vector<Conditions> all = ConditionsToVerify(lab_.source(), count);
    for (Conditions& conditions : all) {
      for (const Dimension held : plan.uncured)
        conditions[held] = defect_.cause.runs[0]->conditions[held];
    }
    ASSIGN_OR_RETURN(const bool agree, Agree(plan.remedy, all, "verify: "));
    return agree ? count : 0;
  }

 private:
  absl::StatusOr<bool> Agree(const Remedy& remedy, std::span<const Conditions> conditions,
                             const std::string& purpose) {
    const std::vector<Trial> trials = TrialsOf(remedy, defect_.watched.job, conditions);
    ASSIGN_OR_RETURN(const std::vector<Run> runs, lab_.Try(trials, purpose + remedy.text));
    // Breaking the command, or losing an output, is no cure.
    return std::ranges::all_of(runs, [&](const Run& run) {
      return run->succeeded() && defect_.watched.outputs(*run).size() >= fewest_outputs_ &&
             !defect_.shows(runs[0], run);
    });
  }

  Lab& lab_;
  const Defect& defect_;
  const size_t fewest_outputs_;
};

}  // namespace

std::vector<Conditions> ConditionsToVerify(const ConditionSource& source, int count) {
  std::vector<Conditions> all;
  all.reserve(count);
  for (int i = 0; i < count; ++i)
    all.push_back(i < count / 2 ? source.Controlled(i) : source.Unheld(i));
  return all;
}

std::vector<Trial> TrialsOf(const Remedy& remedy, const std::shared_ptr<const Job>& job,
                            std::span<const Conditions> conditions) {
  std::vector<Trial> trials;
  for (size_t i = 0; i < conditions.size(); ++i) {
    // Runs that hold nothing still have equal conditions, and must not be taken for one run.
    const auto repeat = std::ranges::count(conditions.first(i), conditions[i]);
    trials.push_back({{.job = job, .conditions = conditions[i], .change = remedy.change},
                      static_cast<int>(repeat)});
  }
  return trials;
}

absl::StatusOr<Cure> FindCure(Lab& lab, const Defect& defect) {
  const Dimension dimension = *defect.cause.dimension;
  const Remedy advice = AdviceOf(defect.step, dimension);
  Cure cure{.text = advice.text, .change = advice.change};
  if (cure.text.empty()) cure.text = AdviceFor(dimension);
  if (defect.cause.address != Address::kHeap)
    cure.text = "keep addresses out of the output, and out of the order of anything in it";
  const Conditions by_hand = lab.source().Unheld(0);
  Verifier verifier(lab, defect);
  for (const Remedy& remedy : RemediesToTry(defect, dimension)) {
    ASSIGN_OR_RETURN(const bool helps, verifier.Cures(remedy, defect.cause));
    if (helps) {
      ASSIGN_OR_RETURN(const Verifier::Plan plan, verifier.Complete(remedy));
      const std::string uncured =
          absl::StrJoin(plan.uncured, " and ",
                        [](std::string* out, Dimension each) { out->append(NameOf(each)); });
      if (std::ranges::any_of(plan.uncured,
                              [&](Dimension each) { return by_hand[each] == kSystemValue; })) {
        cure.text = absl::StrCat(plan.remedy.text, "; the output then still follows ", uncured);
        cure.change = plan.remedy.change;
        return cure;
      }
      ASSIGN_OR_RETURN(cure.runs, verifier.Verify(plan));
      if (cure.runs != 0) {
        cure.text = plan.remedy.text;
        if (!uncured.empty())
          absl::StrAppend(&cure.text, " (with ", uncured, " held, which the output still follows)");
        cure.change = plan.remedy.change;
        return cure;
      }
    }
    cure.failed.push_back(remedy.text);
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
      return "seed the generator, and keep uuids and the names of temporary files out of the "
             "output";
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
      return "keep the host, the user, the umask and the environment out of the output";
    case Dimension::kElapsedTime:
      return "give the work a budget of steps and not of time, and do not choose by measurements";
    case Dimension::kMemory:
      return "clear structs and buffers, with their padding, before they are written or read";
    case Dimension::kCpuCount:
      return "fix the number of threads or parts where it shapes the output";
    case Dimension::kCpuModel:
      return "name the processor to build for, and do not ask the one that builds";
    case Dimension::kMemorySize:
      return "use a fixed size, or ask for the size of memory when the program runs";
    case Dimension::kInode:
      return "name and order files by their paths or contents, and not by their inode numbers";
    case Dimension::kLeftovers:
      return "remove the file before this step adds to it or reuses it";
  }
  return "";
}

}  // namespace lockstep::engine::explain
