#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "compiler_core/trace/wire.h"

namespace lockstep::engine {

// The digests of one subject: a function, or "" for all of a module but its function bodies.
struct SubjectDigests {
  // Covers all that can reach the output. Zero means that the subject is gone.
  uint64_t exact = 0;
  // Leaves out what usually does not, such as use-list order and the names of local values.
  uint64_t shape = 0;

  bool operator==(const SubjectDigests&) const = default;
};

// While one lives, this thread allocates from the system's heap and not the run's seeded one, so
// that observing a compiler does not move the compiler's own objects.
class UnseededHeap {
 public:
  UnseededHeap();
  UnseededHeap(const UnseededHeap&) = delete;
  UnseededHeap& operator=(const UnseededHeap&) = delete;
  ~UnseededHeap();
};

// Writes the trace of one compilation from inside a run. Does nothing outside one.
// For one thread at a time. Use it under an UnseededHeap.
class StageWriter {
 public:
  StageWriter();
  // Into a new file of the caller's choice, which is no part of the run's trace.
  explicit StageWriter(std::string path);
  StageWriter(const StageWriter&) = delete;
  StageWriter& operator=(const StageWriter&) = delete;
  ~StageWriter();

  bool active() const { return header_ != nullptr; }

  // Names the stage in progress, for blame if the process dies in it. "" for none.
  void Running(std::string_view name);
  // A stage ended, whether or not it changed its subject.
  void Stage(std::string_view name, std::string_view subject, SubjectDigests digests, int depth);
  // The stage that was just written changed this subject too.
  void Part(std::string_view subject, SubjectDigests digests);
  // Names the stage to blame if all digests agree and the outputs do not.
  void Emitter(std::string_view name);

  // Makes this the trace of one of the many programs that the process compiles.
  void Unit(std::string_view name, uint64_t variant, std::string_view words, std::string_view tool);
  // That program's final code.
  void Output(std::string_view name, std::string_view content);

  // Whether this run keeps the subject's IR. If so, call Text after each Stage or Part that
  // changed the subject, and after its first.
  bool Captures(std::string_view subject) const { return capturing_ && subject == captured_; }
  void Text(std::string_view ir);

  // Takes back all that was written: the compilation counts as not traced.
  void Discard();

 private:
  struct StringHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  // The string that was last used in some role. Most stages repeat it, and names can be long.
  struct Recent {
    std::string_view text;
    uint32_t index = 0;
  };

  void Start(const std::string& folder);
  uint32_t Intern(std::string_view text, Recent& recent);
  void Append(wire::StageRecord record, std::string_view bytes = {});
  bool Reserve(size_t size);

  std::string path_;
  wire::StageHeader* header_ = nullptr;
  size_t capacity_ = 0;
  std::unordered_map<std::string, uint32_t, StringHash, std::equal_to<>> strings_;
  Recent name_;
  Recent subject_;
  bool capturing_ = false;
  std::string captured_;
};

}  // namespace lockstep::engine
