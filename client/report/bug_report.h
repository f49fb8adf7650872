#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// What someone without Lockstep, or the tree, needs to see a finding.
struct BugReport {
  const v1::Check& check;
  const v1::Finding& finding;
  std::vector<std::string> command;
  // By name; one that ends in a slash is a folder. README.md, and the diff if there is one, are
  // added.
  std::map<std::string, std::string> files;
  std::vector<std::string> notes;
  // In place of a command: the file for the built-in pipelines.
  std::string source;
};

// Refuses a folder that holds anything but an earlier report.
absl::Status ProbeBugReport(const std::string& folder);
absl::Status WriteBugReport(const BugReport& report, const std::string& folder);

}  // namespace lockstep::client
