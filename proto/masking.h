#pragma once

// Keeps secrets and standard input out of the messages that are stored or shown. base/secrets.h
// says what a secret is and how it is marked.
//
// The fields are found by reflection, so a field that is added to the protocol is masked without
// any change here.

#include <string>

#include "absl/status/status.h"
#include "base/secrets.h"
#include "proto/check.pb.h"

namespace lockstep {

// Returns the secrets in the request's environment, in its suite's variables, and in URLs in its
// command.
Secrets SecretsOf(const v1::CheckRequest& request);

// The command and the variables that the request sets: the places where a secret is an input.
std::string CommandText(const v1::CheckRequest& request);

// Masks every text but those that identify something, such as digests and the tree's path.
void MaskSecrets(const Secrets& secrets, google::protobuf::Message& message);

// Undoes MaskSecrets in every text whose secrets are known. The error names a secret that is not.
absl::Status RestoreSecrets(const Secrets& secrets, google::protobuf::Message& message);

// Makes a check of `request` fit to be stored or shown. Besides masking it, this sets
// `standard_input_withheld` in the check's copy of the request if, and only if, there was an input.
// Whoever repeats the check then knows that the input has to be given again.
void PrepareForStorage(const v1::CheckRequest& request, v1::Check& check);

// Returns Outline(request) after PrepareForStorage.
v1::Check StoredOutline(const v1::CheckRequest& request);

// Whether the check stopped because its command read an input that the client had withheld.
bool LacksStandardInput(const v1::Check& check);

}  // namespace lockstep
