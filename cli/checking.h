#pragma once

// What the commands that run a check have in common.

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "client/options/check_options.h"

namespace lockstep::cli {

// The flags for these options of `check`, or for all if none is named, and for the service.
std::vector<Flag> CheckFlags(std::initializer_list<std::string_view> names = {});

// Applies those flags and the caller's environment. Goes on after a mistake, so that `options`
// still says where to report it.
absl::Status ApplyCheckFlags(const Arguments& arguments, const Context& context,
                             client::CheckOptions& options);

// Adds the report files, and clears those that cannot be written.
absl::Status AddReports(client::CheckOptions& options, Destinations& destinations);
absl::Status WriteReports(const v1::Check& check, const client::CheckOptions& options,
                          const Destinations& destinations);
// Only in a job of GitHub Actions.
void AddToJobSummary(std::string_view markdown, const Context& context);
// Writes the files and prints the text report. Returns the exit code.
absl::StatusOr<int> Conclude(const v1::Check& check, const client::CheckOptions& options,
                             const Destinations& destinations, const Context& context);

// Leaves the request the variables that go to a server: the usual ones, those that are `named`, and
// the secret ones whose values it would send anyway.
void KeepTravellingVariables(std::span<const std::string> named, v1::CheckRequest& request);

// Runs a check to its end: on the user's own files, or for a server on a copy that it is sent.
absl::StatusOr<v1::Check> PerformCheck(const Connection& connection,
                                       const client::CheckOptions& options, const Context& context,
                                       const std::atomic<bool>& interrupted);
// Only has a server accept it. Returns its id.
absl::StatusOr<int64_t> SubmitCheck(const Connection& connection,
                                    const client::CheckOptions& options, const Context& context,
                                    const std::atomic<bool>& interrupted);

// Shows a check's progress, or that of another `activity`.
std::function<void(const v1::Progress&)> ProgressShower(const Context& context,
                                                        std::string activity = "");

}  // namespace lockstep::cli
