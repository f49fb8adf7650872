#pragma once

// Functions of the messages in check.proto that the engine, the client and the server all need, so
// that each of these rules has one definition.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// The largest size of an exported check together with its blobs, in bytes.
inline constexpr uint64_t kLargestExport = uint64_t{2} << 30;

// Returns a check that has not run yet: its command, folders, start time and request. The request
// is copied without its environment and standard input, which are never stored.
v1::Check Outline(const v1::CheckRequest& request);

// Whether findings of this kind fail a check only under --strict.
bool IsWarning(v1::Finding::Kind kind);

// Whether the gap could hide a difference in an output, and the user has not allowed its kind.
bool BlocksPass(const v1::Gap& gap);

// Whether the runs succeeded and gave the same outputs. A pass also needs that no gap blocks it.
bool RunsAgreed(v1::Check::Verdict verdict);

// The kind as `--allow-gap` takes it, such as "warm-cache".
std::string GapName(v1::Gap::Kind kind);

// Returns the first error or failed assertion in a compiler's message, without numbers and
// addresses, which change with the input. For "a.c:3:7: error: 2 is too large" that is "error:  is
// too large". Empty if the message has none.
std::string ComplaintIn(std::string_view message);

// Validates a check from an untrusted source: it has a known verdict, and all its witnesses are
// indexes of its runs.
bool IsSound(const v1::Check& check);

// Parses a stored trace, and refuses it if a unit's columns differ in length or name a missing
// string. `id` is the id of its blob, for the error message.
absl::StatusOr<v1::Trace> ParseTrace(std::string_view bytes, std::string_view id);

// The ids of all blobs that the check names.
std::set<std::string> BlobsOf(const v1::Check& check);

}  // namespace lockstep
