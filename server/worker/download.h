#pragma once

#include <functional>
#include <string>

#include "proto/endpoint.h"

namespace lockstep::server {

// Writes a task's files into the empty folder `root`, each at its own absolute path below it.
// Nothing is written elsewhere, whatever the server sends. With `moved`, they will be used right
// there, so absolute links are made to lead there too.
absl::Status Download(const Endpoint& server, const v1::Task& task, const std::string& root,
                      bool moved, const std::function<bool()>& stopped);

}  // namespace lockstep::server
