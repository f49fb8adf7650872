#pragma once

#include <string>

namespace lockstep::engine {

// Returns the text of Control::listing_rules for this machine's mounts, in less than `room` bytes.
// The run sees `tree` at `shown_tree`. preload/creation_order.h says what the rules are for.
std::string ListingRules(const std::string& tree, const std::string& shown_tree, size_t room);

}  // namespace lockstep::engine
