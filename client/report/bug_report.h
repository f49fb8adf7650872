#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// What someone who has neither Lockstep nor the original tree needs to reproduce a finding.
struct BugReport {
  const v1::Check& check;
  const v1::Finding& finding;
  std::vector<std::string> command;
  // Maps each file's name to its content. A name that ends in a slash is a folder. WriteBugReport
  // adds README.md, and the finding's diff if it has one.
  std::map<std::string, std::string> files;
  std::vector<std::string> notes;
  // If there is no command: the source file that Lockstep's built-in pipelines compile.
  std::string source;
};

// Refuses a folder that holds anything but an earlier report.
absl::Status ValidateBugReportFolder(const std::string& folder);
absl::Status WriteBugReport(const BugReport& report, const std::string& folder);

}  // namespace lockstep::client
