#pragma once

// Markdown for GitHub and GitLab. Untrusted text appears only in code spans and code blocks, and
// never starts a line. So it cannot act as markup, a mention, a GitLab quick action or a GitHub
// workflow command.

#include <string>
#include <string_view>
#include <vector>

#include "ci/judgement.h"

namespace lockstep::ci {

// One line, of at most `most` characters.
std::string CodeSpan(std::string_view text, size_t most = 300);
std::string CodeBlock(std::string_view text);

// A comment that suggests `lines` in place of those that it is attached to. Here alone untrusted
// text starts lines, inside a fence that it cannot close. `range` is GitLab's, such as ":-0+2".
std::string SuggestionComment(std::string_view lines, std::string_view range = "");

// The findings, most important first, in at most `most` bytes; then what was compared; and last the
// command that repeats the runs.
std::string MarkdownBody(const std::vector<CheckPair>& pairs, const Judgement& judgement,
                         size_t most);

// One check, with its verdict as the heading.
std::string MarkdownReport(const v1::Check& check, size_t most = size_t{900} << 10);

}  // namespace lockstep::ci
