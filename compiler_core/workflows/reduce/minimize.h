#pragma once

// Delta debugging, of lines and of passes.
//
// The text is cut into pieces. Runs of pieces are removed, first half of them at a time, then a
// quarter, and so on down to single ones. A removal is kept if `holds` is still true of the rest.

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace lockstep::engine {

using Holds = absl::FunctionRef<bool(const std::string&)>;
using Stopped = absl::FunctionRef<bool()>;

// Drops whole blocks first, by their braces or indentation. No single line of the result can go,
// unless `stopped` ended the search.
std::string MinimizeLines(std::string_view text, Holds holds, Stopped stopped);

// Removes passes from a pipeline, such as "function(sroa,gvn<pre>),globaldce".
std::string MinimizePipeline(std::string_view pipeline, Holds holds);

}  // namespace lockstep::engine
