#pragma once

// What the messages mean, for both sides of the service.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// The most that an exported check may hold, with its blobs.
inline constexpr uint64_t kLargestExport = uint64_t{2} << 30;

// The note of a check with just two runs.
inline constexpr char kTwoRunsNote[] =
    "it takes a third run to try the system's own address randomisation, scheduling and clock";

void RemoveNote(std::string_view note, v1::Check& check);

// Whether the name can be a `CheckRequest.source`.
bool IsSource(std::string_view name);

// What a check says before it has run.
v1::Check Outline(const v1::CheckRequest& request);

// Such findings fail a check only with `strict`.
bool IsWarning(v1::Finding::Kind kind);

// Whether the gap could hide a difference in an output, and the user has not allowed its kind.
bool BlocksPass(const v1::Gap& gap);

// Whether the runs succeeded and gave the same outputs. That alone is no pass.
bool RunsAgreed(v1::Check::Verdict verdict);

// The kind as `--allow-gap` takes it, such as "warm-cache".
std::string GapName(v1::Gap::Kind kind);

// A failed compiler's first complaint, without the numbers that move with its input. May be empty.
std::string ComplaintIn(std::string_view message);

// Whether a check from elsewhere has a verdict, and witnesses that are among its runs.
bool IsSound(const v1::Check& check);

// Refuses one whose columns do not fit each other. `id` is the blob's, for the error.
absl::StatusOr<v1::Trace> ParseTrace(std::string_view bytes, std::string_view id);

// The ids of all blobs that the check names.
std::set<std::string> BlobsOf(const v1::Check& check);

}  // namespace lockstep
