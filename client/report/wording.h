#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "proto/messages.h"

// The words that every kind of report uses for a check's parts.

namespace lockstep::client {

// The verdict's name, or RUNNING.
std::string VerdictName(v1::Check::Verdict verdict);

// 0 for DETERMINISTIC alone, 1 for a difference, 3 for NOTHING_COMPARED and INCOMPLETE, and 2 for
// all else.
int ExitCode(v1::Check::Verdict verdict);

// Whether the check compared the outputs of its runs, even if a gap may hide more.
bool HasCompared(const v1::Check& check);

// Whether the check has a gap that would keep it from passing. A check with findings can have such
// a gap too.
bool HasBlockingGap(const v1::Check& check);

// "the result differs between runs".
std::string_view KindInWords(v1::Finding::Kind kind);

// "process id".
std::string_view CauseInWords(v1::Finding::Cause cause);

// All of a finding's causes: "order of heap addresses and Python's hash seed".
std::string CausesInWords(const v1::Finding& finding);

// The kind, stage and unit in one printable line.
std::string Headline(const v1::Finding& finding);

// The suite's name, or else the command, in one printable line.
std::string Subject(const v1::Check& check);

// The start of the commit's hash, with a "+" if the checkout had changes.
std::string ShortCommit(const v1::Check& check);

// Returns the line escaped so that a CI runner will not read it as a command.
std::string EscapeCiCommands(std::string_view line);

// Adds a labelled row. Adds nothing if `text` is empty. Every line is indented, so none can pass
// for a verdict.
void AddRow(std::string& rows, std::string_view label, std::string_view text);

// Printable text with its newlines escaped too, cut to `most` characters with "...".
std::string OneLine(std::string_view text, size_t most = std::string_view::npos);

}  // namespace lockstep::client
