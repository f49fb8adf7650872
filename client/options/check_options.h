#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "proto/check.pb.h"

namespace lockstep::client {

// What `lockstep check` was asked to do, by flags or by a suite.
struct CheckOptions {
  v1::CheckRequest request;
  // Where reports go: an absolute path, "-", or empty for nowhere.
  std::string json;
  std::string junit;
  std::string sarif;
  std::string markdown;
  // The folder for copies of the outputs. Empty for none.
  std::string save;
  // For a server: globs of further files to send, and names of further variables.
  std::vector<std::string> inputs;
  std::vector<std::string> variables;
};

// One setting, which is both a flag (`--runs`) and a suite's key (`runs`).
struct CheckOption {
  enum class Kind : uint8_t {
    kSwitch,  // "true" or "false".
    kNumber,
    kText,
    kPath,   // Text that is made absolute, unless it is "-".
    kNames,  // Text, with commas between names.
    kList,   // Any number of texts.
  };

  std::string_view name;
  Kind kind;
  // For the help text.
  std::string_view placeholder;
  std::string_view help;
  absl::Status (*store)(std::span<const std::string> values, CheckOptions& options);

  // Replaces the setting. There is one value unless the kind is kList. Paths are relative to
  // `directory`. An error's message continues a sentence that starts with the option's name.
  absl::Status Set(std::span<const std::string> values, std::string_view directory,
                   CheckOptions& options) const;
};

std::span<const CheckOption> AllCheckOptions();

// The values that `--allow-gap` takes.
std::vector<std::string> GapNames();

// Adds the kinds of gap that `from` allows to those that `to` does.
void AlsoAllowGaps(const v1::CheckRequest& from, v1::CheckRequest& to);

}  // namespace lockstep::client
