#pragma once

// What a comment on a pull request asks for.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/options/suite.h"

namespace lockstep::ci {

// One suite, as someone asked for it.
struct Variant {
  // Such as "kernels (sm_90, DEBUG=1)". Each has a status of its own, so that a narrow run cannot
  // stand in for a whole one.
  std::string Label() const;
  // Letters and digits only.
  std::string Encode() const;
  static Variant Decode(std::string_view code);

  std::string suite;
  std::vector<std::string> targets;
  // NAME=VALUE.
  std::vector<std::string> variables;
};

struct CommentCommand {
  enum class Kind : uint8_t { kNone, kRun, kRerun, kCancel, kStatus, kHelp, kMistake };

  Kind kind = Kind::kNone;
  std::vector<Variant> variants;
  // The start of the commit's hash, if it names one.
  std::string commit;
  // It wants a comment of its own at the start and at the end.
  bool wants_messages = false;
  // A lone word, which counts only in a thread that Lockstep has answered in.
  bool is_bare = false;
  // For kMistake, in plain text. It may quote the comment.
  std::string mistake;
};

// Whether any project could take it for a command. It saves asking for the project's settings.
bool MayBeCommand(std::string_view comment);

CommentCommand ParseComment(std::string_view comment, const client::Project& project);

// Why the project does not allow it. Empty if it does.
std::string WhyNotAllowed(const Variant& variant, const client::Project& project);

}  // namespace lockstep::ci
