#include "compiler_core/judge/stored_checks.h"

#include <array>
#include <map>
#include <optional>

#include "base/text.h"

namespace lockstep::engine {

bool Succeeded(const v1::Run& run, const v1::Check& check) {
  return run.exit_code() == 0 || (run.exit_code() == 1 && check.tests_run() != 0);
}

std::vector<std::string> DifferingPaths(const v1::Run& first, const v1::Run& second) {
  std::map<std::string, std::array<std::optional<std::string>, 2>> digests;
  for (const v1::Output& output : first.outputs()) digests[output.path()][0] = output.digest();
  for (const v1::Output& output : second.outputs()) digests[output.path()][1] = output.digest();
  std::vector<std::string> paths;
  for (const auto& [path, pair] : digests) {
    if (pair[0] != pair[1]) paths.push_back(path);
  }
  return paths;
}

void RuleNondeterministic(v1::Finding finding, const std::string& summary, v1::Check& check) {
  check.set_verdict(v1::Check::NONDETERMINISTIC);
  check.set_summary(summary);
  check.clear_findings();
  finding.set_kind(v1::Finding::OUTPUT_DIFFERS);
  finding.add_units(finding.unit());
  *check.add_findings() = std::move(finding);
}

v1::Check AsError(v1::Check check, const absl::Status& reason) {
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason.message()));
  return check;
}

v1::Check::Verdict VerdictOfCompile(int exit_code, const v1::Check* check) {
  if (exit_code != 0) return v1::Check::COMPILE_FAILED;
  if (check == nullptr) return v1::Check::NOTHING_COMPARED;
  // The plain run succeeded, so a failure of all checked runs is not the compiler's own result.
  return check->verdict() == v1::Check::COMPILE_FAILED ? v1::Check::ERROR : check->verdict();
}

}  // namespace lockstep::engine
