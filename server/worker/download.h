#pragma once

#include <functional>
#include <string>

#include "proto/endpoint.h"

namespace lockstep::server {

// Writes a task's files into the empty folder `root`, each at its absolute path below that folder.
// Nothing is written elsewhere, whatever the server sends. `moved` means that there is no sandbox
// and the files will be used where they lie, so absolute links get `root` as a prefix.
absl::Status Download(const Endpoint& server, const v1::Task& task, const std::string& root,
                      bool moved, const std::function<bool()>& stopped);

}  // namespace lockstep::server
