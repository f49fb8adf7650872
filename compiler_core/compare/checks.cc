#include "compiler_core/compare/checks.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/trace/divergence.h"
#include "proto/messages.h"

namespace lockstep {
namespace {

using Runs = std::vector<const v1::Run*>;
using Facts = std::map<std::string, std::string>;

// A suite exits with 1 when a test fails, and still has results.
std::map<std::string, Runs> RunsWithResults(const v1::Check& check) {
  std::map<std::string, Runs> by_target;
  if (check.verdict() != v1::Check::DETERMINISTIC &&
      check.verdict() != v1::Check::NONDETERMINISTIC &&
      check.verdict() != v1::Check::TARGETS_DIFFER)
    return by_target;
  for (const v1::Run& run : check.runs()) {
    Runs& runs = by_target[run.target()];
    if (run.exit_code() == 0 || (run.exit_code() == 1 && check.tests_run() != 0))
      runs.push_back(&run);
  }
  return by_target;
}

Facts FactsOf(const v1::Check& check) {
  Facts facts(check.toolchain().begin(), check.toolchain().end());
  for (const auto& [name, value] : check.host())
    facts[name.starts_with('$') ? name : "host " + name] = value;
  facts["command"] = ShellQuote(std::vector(check.command().begin(), check.command().end()));
  facts["folder"] = check.directory();
  return facts;
}

void AddFacts(const Facts& first, const Facts& second, v1::Comparison& result) {
  std::map<std::string, std::array<std::string, 2>> both;
  for (const auto& [name, value] : first) both[name][0] = value;
  for (const auto& [name, value] : second) both[name][1] = value;
  for (const auto& [name, values] : both) {
    if (values[0] == values[1]) continue;
    v1::Comparison::Fact& fact = *result.add_facts();
    fact.set_name(name);
    fact.set_first(values[0]);
    fact.set_second(values[1]);
  }
}

PassTrace AsPassTrace(const v1::Unit& unit) {
  PassTrace trace{.strings = {unit.strings().begin(), unit.strings().end()}};
  for (int i = 0; i < unit.stage_digests_size(); ++i) {
    trace.steps.push_back({unit.stage_names(i), unit.stage_subjects(i), static_cast<uint32_t>(i),
                           unit.stage_depths(i), unit.stage_digests(i), unit.stage_digests(i)});
  }
  return trace;
}

class Comparer {
 public:
  Comparer(const std::string& target, std::array<int64_t, 2> ids, uint64_t ulp, BlobReader blobs,
           v1::Comparison& result)
      : target_(target), ids_(ids), ulp_(ulp), blobs_(blobs), result_(result) {}

  absl::Status Compare(const std::array<Runs, 2>& runs) {
    if (runs[0].empty() != runs[1].empty()) {
      AddOutput("(all)",
                absl::StrCat("it compiles in check ", ids_[runs[0].empty() ? 1 : 0], " alone"));
    }
    if (runs[0].empty() || runs[1].empty()) return absl::OkStatus();
    const int before = result_.outputs_size();
    RETURN_IF_ERROR(CompareOutputs(runs));
    if (result_.outputs_size() == before || runs[0][0]->trace().empty() ||
        runs[1][0]->trace().empty())
      return absl::OkStatus();
    return CompareTraces({runs[0][0]->trace(), runs[1][0]->trace()});
  }

 private:
  struct Versions {
    std::set<std::string> digests;
    std::string blob;
    size_t runs = 0;
  };

  void AddOutput(const std::string& path, const std::string& difference) {
    v1::Comparison::Output& output = *result_.add_outputs();
    output.set_target(target_);
    output.set_path(path);
    output.set_difference(ValidUtf8(difference));
  }

  absl::Status CompareOutputs(const std::array<Runs, 2>& runs) {
    std::map<std::string, std::array<Versions, 2>> outputs;
    for (int side = 0; side < 2; ++side) {
      for (const v1::Run* run : runs[side]) {
        for (const v1::Output& output : run->outputs()) {
          Versions& versions = outputs[output.path()][side];
          versions.digests.insert(output.digest());
          if (versions.blob.empty()) versions.blob = output.blob();
          ++versions.runs;
        }
      }
    }
    for (const auto& [path, sides] : outputs) {
      const auto varies = [&](int side) {
        return sides[side].digests.size() > 1 || sides[side].runs < runs[side].size();
      };
      // The driver compiles only where there is a GPU.
      if ((sides[0].runs == 0 || sides[1].runs == 0) && path.ends_with(".jit.cubin")) {
        result_.add_notes(
            absl::StrCat("not compared, since only one host has a GPU for it: ", path));
        continue;
      }
      if (sides[0].runs == 0 || sides[1].runs == 0) {
        AddOutput(path, absl::StrCat("only check ", ids_[sides[0].runs == 0 ? 1 : 0], " has it"));
        continue;
      }
      result_.set_outputs_compared(result_.outputs_compared() + 1);
      if (varies(0) || varies(1)) {
        AddOutput(path, absl::StrCat("it differs between the runs of check ",
                                     ids_[varies(0) ? 0 : 1], " itself"));
      } else if (sides[0].digests != sides[1].digests) {
        RETURN_IF_ERROR(CompareContents(path, sides));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CompareContents(const std::string& path, const std::array<Versions, 2>& sides) {
    std::optional<ArrayDifference> arrays;
    if (IsArrayName(path) && !sides[0].blob.empty() && !sides[1].blob.empty()) {
      ASSIGN_OR_RETURN(const std::string first, blobs_(sides[0].blob));
      ASSIGN_OR_RETURN(const std::string second, blobs_(sides[1].blob));
      arrays = CompareArrays(first, second);
    }
    const std::string words =
        arrays && !arrays->lines.empty() ? arrays->lines[0] : "its bytes differ";
    if (arrays && arrays->IsWithin(ulp_)) {
      result_.add_notes(ValidUtf8(absl::StrCat(path, " is within --ulp ", ulp_, ": ", words)));
    } else {
      AddOutput(path, words);
    }
    return absl::OkStatus();
  }

  absl::Status CompareTraces(const std::array<std::string, 2>& ids) {
    std::array<v1::Trace, 2> traces;
    std::map<std::string, std::array<std::vector<const v1::Unit*>, 2>> units;
    for (int side = 0; side < 2; ++side) {
      ASSIGN_OR_RETURN(const std::string bytes, blobs_(ids[side]));
      ASSIGN_OR_RETURN(traces[side], ParseTrace(bytes, ids[side]));
      for (const v1::Unit& unit : traces[side].units()) units[unit.name()][side].push_back(&unit);
    }
    // In the order of their depth, so that a compilation comes before what only follows from it.
    std::multimap<int, v1::Comparison::Unit, std::greater<>> found;
    for (const auto& [name, sides] : units) {
      for (size_t i = 0; i < std::max(sides[0].size(), sides[1].size()); ++i) {
        v1::Comparison::Unit unit;
        unit.set_target(target_);
        unit.set_name(name);
        if (i >= sides[0].size() || i >= sides[1].size()) {
          unit.set_detail(
              absl::StrCat("only check ", ids_[i < sides[0].size() ? 0 : 1], " has it"));
          found.emplace(0, std::move(unit));
        } else if (const auto divergence =
                       LastingDivergence(AsPassTrace(*sides[0][i]), AsPassTrace(*sides[1][i]))) {
          unit.set_stage(divergence->stage);
          if (!divergence->subject.empty()) unit.set_detail("on " + divergence->subject);
          found.emplace(sides[0][i]->stage_digests_size(), std::move(unit));
        }
      }
    }
    for (auto& [depth, unit] : found) *result_.add_units() = std::move(unit);
    return absl::OkStatus();
  }

  const std::string& target_;
  const std::array<int64_t, 2> ids_;
  const uint64_t ulp_;
  const BlobReader blobs_;
  v1::Comparison& result_;
};

}  // namespace

absl::StatusOr<v1::Comparison> CompareChecks(const v1::Check& first, const v1::Check& second,
                                             uint64_t ulp, BlobReader blobs) {
  std::map<std::string, std::array<Runs, 2>> targets;
  std::map<std::string, int> having;
  for (const int side : {0, 1}) {
    const v1::Check& check = side == 0 ? first : second;
    std::map<std::string, Runs> by_target = RunsWithResults(check);
    if (by_target.empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat("check ", check.id(), " has no outputs to compare: ", check.summary()));
    }
    for (auto& [target, runs] : by_target) {
      targets[target][side] = std::move(runs);
      ++having[target];
    }
  }
  v1::Comparison result;
  result.set_first(first.id());
  result.set_second(second.id());
  for (const auto& [target, runs] : targets) {
    if (having[target] == 2) {
      RETURN_IF_ERROR(
          Comparer(target, {first.id(), second.id()}, ulp, blobs, result).Compare(runs));
    } else {
      result.add_notes(
          absl::StrCat("not compared, since only one check has it: the target ", target));
    }
  }
  if (result.outputs_compared() == 0 && result.outputs().empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("checks ", first.id(), " and ", second.id(), " have no target in common"));
  }
  AddFacts(FactsOf(first), FactsOf(second), result);
  result.set_agree(result.outputs().empty());
  result.set_summary(
      result.agree()
          ? absl::StrCat("both gave the same ", Counted(result.outputs_compared(), "output"))
          : absl::StrCat("they differ in ", result.outputs_size() == 1
                                                ? result.outputs(0).path()
                                                : Counted(result.outputs_size(), "output")));
  return result;
}

}  // namespace lockstep
