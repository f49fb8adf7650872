#include "base/log.h"

#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/text.h"

namespace lockstep {
namespace {

constexpr size_t kLongestValue = 1000;

// Returns a JSON string. Control characters are made printable, since logs are also read in
// terminals.
std::string Quoted(std::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(Printable(text.substr(0, kLongestValue)),
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}}),
      "\"");
}

}  // namespace

void Log::Write(std::string_view event, std::initializer_list<Field> fields) const {
  if (out_ == nullptr) return;
  std::string line =
      absl::StrCat("{\"time\": ", Quoted(TimeText(absl::Now())), ", \"event\": ", Quoted(event));
  for (const Field& field : fields) {
    if (field.value.size() != 0)
      absl::StrAppend(&line, ", ", Quoted(field.name), ": ", Quoted(field.value.Piece()));
  }
  static absl::Mutex mutex(absl::kConstInit);
  const absl::MutexLock lock(mutex);
  *out_ << line + "}\n" << std::flush;
}

}  // namespace lockstep
