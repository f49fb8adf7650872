#pragma once

#include <string>

namespace lockstep::engine {

// The text of Control::listing_rules for this machine's mounts, in at most `room` bytes. The run
// sees `tree` at `shown_tree`.
std::string ListingRules(const std::string& tree, const std::string& shown_tree, size_t room);

}  // namespace lockstep::engine
