#pragma once

// The descriptors that the launcher inherited, and that the compiler would inherit in its place.
// The launcher may have to start the compiler after all, and later commands may share these
// descriptors, so nothing here takes a byte that the compiler would not have taken.

#include <cstdint>

#include "proto/compile.pb.h"

namespace lockstep::client {

// Lists the inherited descriptors above standard error in `request.descriptors`. Call it before the
// process opens any of its own.
void ListDescriptors(v1::CompileRequest& request);

// Copies all that is left of standard input into the request, without consuming it. False if that
// cannot be done: for a terminal, a large file, or a pipe whose writer has not finished.
bool PeekAtStandardInput(v1::CompileRequest& request);

// Consumes `count` bytes of standard input, as the replayed compile did.
void ConsumeStandardInput(uint64_t count);

}  // namespace lockstep::client
