#pragma once

// What a server says of itself, as text.

#include <string>

#include "proto/service.pb.h"

namespace lockstep::client {

std::string StatusReport(const v1::ServerStatus& status);
std::string TokenReport(const v1::Tokens& tokens);

}  // namespace lockstep::client
