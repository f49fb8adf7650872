#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "compiler_core/probes/llvm/guest/dump_recorder.h"
#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine::llvm_probe {

// Reads the standard error of a compiler that was given CommandLine::DumpOptions. What those
// options caused goes into the trace, and the rest is handed back.
class DumpReader {
 public:
  explicit DumpReader(StageWriter& writer);

  // Takes the stream in pieces of any size.
  void Read(std::string_view bytes);
  void Finish();

  // What the compiler had to say itself, since the last call.
  std::string TakeMessages();

 private:
  enum class State : uint8_t {
    kMessages,
    kSchedule,      // The legacy manager's list of passes: first those outside any manager,
    kScheduleTree,  // then the indented rest.
    kDump,
    kFunction,
    kMachineCode,
  };

  void ReadLine(std::string_view line);
  bool ReadNotice(std::string_view line);
  bool ReadBanner(std::string_view line);
  void ReadLegacyNotice(std::string_view line);
  bool ReadSchedule(std::string_view line);
  bool ReadDumpLine(std::string_view line);
  void EndDump();
  void RecordDump(std::string_view title, const Dump& dump);

  StageWriter& writer_;
  DumpRecorder recorder_;
  State state_ = State::kMessages;
  std::string partial_line_;
  std::string messages_;

  // The dump in progress. The title is what its banner says after "After"; empty for other dumps.
  std::string title_;
  std::string text_;

  // The function that passes last ran on. A loop's dump does not always name it.
  std::string function_;
  // The passes that the new pass manager has announced.
  std::set<std::string, std::less<>> new_passes_;
  std::string last_scheduled_;
  std::string legacy_emitter_;
  std::string emitter_;
};

}  // namespace lockstep::engine::llvm_probe
