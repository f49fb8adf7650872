#include "compiler_core/run/run_folder.h"

#include <unistd.h>

#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/listing_rules.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

// Above every real process id.
constexpr int32_t kFirstPretendedId = 5'000'000;
constexpr int64_t kRetiredBytes = 128 << 20;

template <size_t kSize>
absl::Status Set(char (&field)[kSize], std::string_view text) {
  if (text.size() >= kSize) return absl::InvalidArgumentError(absl::StrCat("too long: ", text));
  text.copy(field, text.size());
  return absl::OkStatus();
}

absl::Status FillControl(const RunSetting& setting, const RunRequest& request, Control& control) {
  const Conditions& conditions = request.conditions;
  control.heap = conditions[Dimension::kHeap];
  control.random = conditions[Dimension::kRandom];
  control.threads = conditions[Dimension::kThreads];
  control.directory_order = conditions[Dimension::kDirectoryOrder];
  control.clock = static_cast<int64_t>(conditions[Dimension::kTime]);
  control.file_age = static_cast<int64_t>(
      std::max(conditions[Dimension::kFileTime], kCallersValue) - kCallersValue);
  control.ages_all_inputs = request.instructions.contains(wire::kAllInputsFile) ? 1 : 0;
  if (setting.pretend_process_ids) {
    control.first_process_id = (setting.as_in_namespace ? 0 : kFirstPretendedId) +
                               static_cast<int32_t>(conditions[Dimension::kProcessId]);
  }
  // Files are stamped from the coarse clock, which lags.
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  control.started = now.tv_sec * kSecond + now.tv_nsec;
  control.retire_budget = kRetiredBytes;
  control.offline = request.offline ? 1 : 0;
  if (control.directory_order != kSystemValue &&
      OrderOf(control.directory_order) == Order::kPlain) {
    RETURN_IF_ERROR(Set(control.listing_rules, ListingRules(setting.tree, setting.shown_tree,
                                                            sizeof control.listing_rules)));
  }

  RETURN_IF_ERROR(Set(control.host_name, setting.persona.host_name));
  RETURN_IF_ERROR(Set(control.user_name, setting.persona.user_name));
  RETURN_IF_ERROR(Set(control.tree, setting.shown_tree));
  RETURN_IF_ERROR(Set(control.guarded_tree, setting.guarded_tree));
  RETURN_IF_ERROR(Set(control.temporary_folder, setting.temporary));
  if (request.bare) return absl::OkStatus();
  RETURN_IF_ERROR(Set(control.search_path, setting.search_path));
  RETURN_IF_ERROR(Set(control.tapped_libraries, absl::StrJoin(setting.tapped_libraries, " ")));
  std::string programs = absl::StrJoin(setting.tapped_programs, " ");
  if (!request.amendment.program.empty())
    absl::StrAppend(&programs, " ", request.amendment.program);
  return Set(control.tapped_programs, programs);
}

std::string OrdersOf(const Conditions& conditions) {
  constexpr std::array kOrders = {"plain", "sorted", "reversed", "shuffled"};
  std::string text;
  for (const Dimension dimension :
       {Dimension::kHeap, Dimension::kHashSeed, Dimension::kHistory, Dimension::kBlockOrder}) {
    if (const uint64_t value = conditions[dimension]; value != kSystemValue) {
      absl::StrAppend(&text, NameOf(dimension), " ", kOrders[static_cast<size_t>(OrderOf(value))],
                      " ", value, "\n");
    }
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> WriteRunFolder(const RunSetting& setting, const RunRequest& request,
                                           const RuntimeFiles& runtime) {
  const auto write = [&](std::string_view name, std::string_view content) {
    return WriteFile(absl::StrCat(setting.folder, "/", name), content);
  };
  // By way of a link, since LD_PRELOAD cannot name a path with spaces.
  const std::string name = absl::StrCat("/", BaseName(runtime.library()));
  if (symlink(runtime.library().c_str(), (setting.folder + name).c_str()) != 0) {
    return FileError("create", setting.folder + name);
  }
  std::string library = setting.shown_folder + name;

  const auto control = std::make_unique<Control>();
  RETURN_IF_ERROR(FillControl(setting, request, *control));
  RETURN_IF_ERROR(Set(control->library, library));
  RETURN_IF_ERROR(Set(control->tap, runtime.tap()));
  RETURN_IF_ERROR(
      write(wire::kControlFile, {reinterpret_cast<char*>(control.get()), sizeof(Control)}));
  RETURN_IF_ERROR(write(wire::kEventFile, ""));
  RETURN_IF_ERROR(write(wire::kOrdersFile, OrdersOf(request.conditions)));
  for (const auto* instructions : {&request.job->instructions, &request.instructions}) {
    for (const auto& [file, content] : *instructions)
      RETURN_IF_ERROR(write(file, ReplacePath(content, setting.tree, setting.shown_tree)));
  }
  if (!request.amendment.program.empty()) {
    std::string words = request.amendment.program + '\0';
    for (const std::string& argument : request.amendment.arguments) {
      words += absl::StrReplaceAll(argument, {{"{tree}", setting.shown_tree}}) + '\0';
    }
    RETURN_IF_ERROR(write(wire::kAmendmentFile, words));
  }
  return library;
}

bool EventsWereLost(const std::string& folder) {
  const std::string page = ReadFile(absl::StrCat(folder, "/", wire::kControlFile)).value_or("");
  int32_t lost = 1;
  if (page.size() == sizeof(Control))
    memcpy(&lost, &page[offsetof(Control, events_lost)], sizeof lost);
  return lost != 0;
}

void RemovePlumbing(const std::string& folder) {
  for (const char* name : {wire::kControlFile, wire::kEventFile, wire::kCreatedFolder, Plan::kFile})
    RemoveTree(absl::StrCat(folder, "/", name));
}

}  // namespace lockstep
