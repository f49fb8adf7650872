#pragma once

// Writes a stage file: the trace of one compilation, with a digest of the IR after each stage.
//
// The writer runs inside the compiler, which may crash at any moment. So the file is memory-mapped,
// and the size in its header is only raised once a record is complete. Whatever was recorded before
// a crash can be read afterwards. Names are interned, because a trace can have 100,000 stages with
// few distinct names. wire.h defines the layout, and stage_reader.h reads it.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "compiler_core/trace/wire.h"

namespace lockstep::engine {

// The digests of one subject. A subject is a part of the IR that is followed on its own: a
// function, or, under the name "", everything in the module except the function bodies.
struct SubjectDigests {
  // Covers everything that can affect the output. Zero means that the subject was deleted.
  uint64_t exact = 0;
  // Leaves out details that rarely affect the output, such as use-list order and the names of local
  // values.
  uint64_t shape = 0;

  bool operator==(const SubjectDigests&) const = default;
};

// While an object of this class exists, the thread allocates from the system's heap instead of the
// run's seeded heap. Probes use it so that their allocations do not change the addresses of the
// compiler's objects.
class UnseededHeap {
 public:
  UnseededHeap();
  UnseededHeap(const UnseededHeap&) = delete;
  UnseededHeap& operator=(const UnseededHeap&) = delete;
  ~UnseededHeap();
};

// Outside a run, every method does nothing. The class is not thread-safe. Use it while an
// UnseededHeap exists.
class StageWriter {
 public:
  // Creates the next free stage file of this process in the run's folder.
  StageWriter();
  // Writes to `path` instead. The engine does not read that file as part of the run's trace.
  explicit StageWriter(std::string path);
  StageWriter(const StageWriter&) = delete;
  StageWriter& operator=(const StageWriter&) = delete;
  ~StageWriter();

  bool active() const { return header_ != nullptr; }

  // Names the stage in progress, which is blamed if the process dies. "" means that none is.
  void Running(std::string_view name);
  // Records that a stage ended, whether or not it changed its subject. `depth` is how deeply the
  // stage is nested in pass managers.
  void Stage(std::string_view name, std::string_view subject, SubjectDigests digests, int depth);
  // Records that the most recent stage also changed this other subject.
  void Part(std::string_view subject, SubjectDigests digests);
  // Names the stage to blame if all digests agree and the outputs do not.
  void Emitter(std::string_view name);

  // For a process that compiles many programs: declares which program this file traces. `variant`
  // tells programs of one name apart, `words` describe the variant for the user, and `tool` names
  // the compiler.
  void Unit(std::string_view name, uint64_t variant, std::string_view words, std::string_view tool);
  // Records a named result of the compilation, such as its final code.
  void Output(std::string_view name, std::string_view content);

  // Whether the engine asked for the IR of this subject. If so, call Text after the subject's first
  // record, and after each Stage or Part that changed it.
  bool Captures(std::string_view subject) const { return capturing_ && subject == captured_; }
  void Text(std::string_view ir);

  // Erases all records, so that the compilation counts as not traced.
  void Discard();

 private:
  struct StringHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  // Caches the last name or subject that was interned. Most records repeat it, and hashing a long
  // name each time would be slow.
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
