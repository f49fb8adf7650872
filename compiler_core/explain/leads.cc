#include "compiler_core/explain/leads.h"

#include <algorithm>

#include "compiler_core/compare/units.h"
#include "compiler_core/explain/stage_blame.h"
#include "compiler_core/explain/unit_job.h"

namespace lockstep {

std::vector<Lead> LeadsOf(const Subject& subject, const std::array<Run, 2>& runs,
                          const std::string& directory, const InputsMatter& inputs_matter) {
  std::vector<Lead> leads;
  if (!runs[0]->succeeded() || !runs[1]->succeeded()) return leads;
  for (Origin& origin :
       FindOrigins(runs, {subject.outputs(*runs[0]), subject.outputs(*runs[1])}, inputs_matter)) {
    Blame blame = BlameProcess(origin, directory);
    const int side = origin.side();
    std::string program(
        origin.traced() ? StepOf(runs[side]->trace, origin.author(side)).unit().name() : "");
    leads.push_back({std::move(origin), std::move(blame), std::move(program)});
  }
  return leads;
}

std::vector<Lead> LeadsOf(const Evidence& evidence, const InputsMatter& inputs_matter) {
  const std::span<const Run> runs = evidence.runs;
  const int first =
      static_cast<int>(std::ranges::find_if(runs, &RunRecord::succeeded) - runs.begin());
  std::vector<Lead> leads;
  std::set<std::string> keys;
  for (int other = first + 1; other < std::ssize(runs); ++other) {
    for (Lead& lead : LeadsOf(WholeSubject(evidence), {runs[first], runs[other]},
                              evidence.job->directory, inputs_matter)) {
      lead.witnesses = {first, other};
      if (keys.insert(lead.key()).second) leads.push_back(std::move(lead));
    }
  }
  return leads;
}

Subject WholeSubject(const Evidence& evidence) {
  return {evidence.job,
          [&rules = evidence.rules](const RunRecord& run) { return rules.Select(run); }};
}

Subject OutputsOfProgram(std::shared_ptr<const Job> job, const Step& step) {
  std::vector<std::string> paths;
  for (const int file : step.process().writes) paths.push_back(step.trace.files[file].path);
  return UnitJob{{std::move(job)}}.AsSubject(0, step.trace.tree, std::move(paths));
}

Finding FindingFor(const Subject& subject, const Origin& origin, Blame blame,
                   std::array<int, 2> witnesses) {
  Finding finding{.blame = std::move(blame),
                  .witnesses = {witnesses[0], witnesses[1]},
                  .outputs = origin.outputs};
  const std::array<Outputs, 2> outputs = {subject.outputs(*origin.runs[0]),
                                          subject.outputs(*origin.runs[1])};
  // The output that was written soonest lies nearest to the origin.
  const auto age = [&](const std::string& name) {
    const auto found = outputs[origin.side()].find(name);
    return found != outputs[origin.side()].end() ? static_cast<unsigned>(found->second.version)
                                                 : ~0U;
  };
  finding.shown_output = *std::ranges::min_element(origin.outputs, {}, age);
  for (int side = 0; side < 2; ++side) {
    if (outputs[side].contains(finding.shown_output)) {
      finding.shown_files[side] = outputs[side].at(finding.shown_output).file;
    }
  }
  return finding;
}

void Merge(Finding finding, std::vector<Finding>& findings) {
  const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
    // One flag may cure one unit and not the next.
    return other.cause == finding.cause && other.sites == finding.sites &&
           other.blame.stage == finding.blame.stage && other.blame.tool == finding.blame.tool &&
           other.message.empty() == finding.message.empty() &&
           (other.cure.runs == 0) == (finding.cure.runs == 0);
  });
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
    return;
  }
  same->outputs.merge(finding.outputs);
  finding.other_units.push_back(finding.blame.unit);
  for (std::string& unit : finding.other_units) {
    if (unit != same->blame.unit &&
        std::ranges::find(same->other_units, unit) == same->other_units.end()) {
      same->other_units.push_back(std::move(unit));
    }
  }
}

}  // namespace lockstep
