#pragma once

// The steps of the two `dace-determinism` commands. Paths are as the user typed them: they may be
// relative, or start with "~".

#include <array>
#include <span>
#include <string>

#include "ci/dace_determinism/comparison.h"
#include "ci/dace_determinism/diffs.h"
#include "client/caller.h"
#include "client/transport/client.h"

namespace lockstep::ci::dace_determinism {

struct CacheOptions {
  std::array<std::string, 2> caches;
  // No test failed in the runs that filled the caches.
  bool healthy = false;
  // The interpreter whose GT4Py says how cache folders are named. If empty, the one on PATH is
  // tried, and GT4Py 1.2's names are the fallback.
  std::string python;
  // Where to write the diffs and the report. Empty for nowhere.
  std::string diffs_folder;
  std::string report;
};

// `dace-determinism check`: compares two build caches that already exist.
absl::StatusOr<Comparison> CompareCaches(const CacheOptions& options, const Differ& differ,
                                         const client::Caller& caller);

// `dace-determinism ci-check`: runs a test suite twice, as one check, and compares the caches that
// the two runs filled. Call the methods in order, and run the check after Prepare.
class SuiteJob {
 public:
  // Fails unless `python`, or if that is empty the interpreter on PATH, has GT4Py.
  static absl::StatusOr<SuiteJob> Create(const std::string& python, const client::Caller& caller);

  // Empties the work folder, or the default one, and makes `request` run the suite.
  absl::Status Prepare(const std::string& work_folder,
                       std::span<const std::string> pytest_arguments, const client::Caller& caller,
                       v1::CheckRequest& request);

  absl::StatusOr<Comparison> CompareRuns(const v1::Check& check,
                                         const client::Client& service) const;

  // Writes report.txt and diffs/ into the work folder.
  absl::Status WriteResults(const Comparison& comparison, const v1::Check& check,
                            const Differ& differ) const;

 private:
  std::string python_;
  // The regular expression for the names of cache folders.
  std::string pattern_;
  std::string work_folder_;
  std::string runs_folder_;
};

}  // namespace lockstep::ci::dace_determinism
