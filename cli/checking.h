#pragma once

// What the commands that run a check have in common.

#include <initializer_list>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/connection.h"
#include "cli/destinations.h"
#include "cli/interrupts.h"
#include "client/actions/check.h"
#include "client/options/check_options.h"

namespace lockstep::cli {

// Returns the flags for the named options of `check`, or for all of them if none is named, followed
// by --db and --server.
std::vector<Flag> CheckFlags(std::initializer_list<std::string_view> names = {});

// Applies the flags from CheckFlags, and the caller's environment. It continues after a mistake and
// returns the first, so that `options` still names the files to report the mistake in.
absl::Status ApplyCheckFlags(const Arguments& arguments, const Context& context,
                             client::CheckOptions& options);

// Registers the report files of `options`, and clears the paths that cannot be written.
absl::Status AddReports(client::CheckOptions& options, Destinations& destinations);
absl::Status WriteReports(const v1::Check& check, const client::CheckOptions& options,
                          const Destinations& destinations);
// Appends to the job's summary in GitHub Actions. Does nothing elsewhere.
void AddToJobSummary(std::string_view markdown, const Context& context);
// Writes the files and prints the text report. Returns the exit code.
absl::StatusOr<int> Conclude(const v1::Check& check, const client::CheckOptions& options,
                             const Destinations& destinations, const Context& context);

// Bundles what an action needs. `connection` may be null. All three must outlive the result.
client::ActionContext ForAction(const Connection* connection, const Context& context,
                                const Interrupts& interrupts);

}  // namespace lockstep::cli
