#pragma once

// The messages that the engine and its probes exchange through a run's folder.
//
// A message is one line: its type, and then its fields as NAME=VALUE, with a tab before each. In a
// value, a backslash, a tab and a line break are written as \\, \t and \n. For example:
//
//     test<TAB>id=tests/test_sum.py::test_small<TAB>outcome=passed
//
// The engine writes directives (directives.h) before a run, and probes append reports (reports.h)
// during it. A reader ignores types and fields that it does not know. This is guest code, and the
// Python SDK has a reader and a writer of its own.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine {

struct Message {
  // The field's value. A missing field is empty, or zero.
  std::string Text(std::string_view name) const;
  int64_t Number(std::string_view name) const;

  std::string type;
  std::map<std::string, std::string, std::less<>> fields;
};

// The message as a line, with its line break.
std::string EncodeMessage(const Message& message);

// Accepts any bytes. A last line without a line break was cut short, and is left out.
std::vector<Message> DecodeMessages(std::string_view text);

// Appends a report from inside a run. One write keeps the line whole among those of other
// processes.
void SendReport(const std::string& run_folder, const Message& message);

}  // namespace lockstep::engine
