#include "compiler_core/run/run_folder.h"

#include <unistd.h>

#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "catalog/catalog.h"
#include "compiler_core/run/library_copy.h"
#include "compiler_core/run/listing_rules.h"
#include "compiler_core/run/machine.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

// Above every real process id.
constexpr int32_t kFirstPretendedId = 5'000'000;
constexpr int64_t kRetiredBytes = 128 << 20;
// The stack is moved by up to 64 KiB, and the libraries by up to 66 MiB. The kernel may align a
// library to 2 MiB, so a step is a little more than that.
constexpr uint64_t kMostStackShifts = 4096;
constexpr uint64_t kMostLibraryShifts = 32;
constexpr uint64_t kLibraryStep = (2 << 20) + (68 << 10);
// An executable is moved by 4 to 8 GiB, in pages.
constexpr uint64_t kMostExecutableShifts = 1 << 20;
constexpr uint64_t kPage = 4096;
constexpr int64_t kPatience = 100;

template <size_t kSize>
absl::Status Set(char (&field)[kSize], std::string_view text) {
  if (text.size() >= kSize) return absl::InvalidArgumentError(absl::StrCat("too long: ", text));
  text.copy(field, text.size());
  return absl::OkStatus();
}

std::string Words(std::vector<std::string> Manifest::* list) {
  return absl::StrJoin(Collect(list), " ");
}

// The value for the heap, as far as it is about blocks from malloc.
uint64_t BlocksOf(uint64_t heap) {
  return (heap & kStillBlocks) != 0 ? ConditionSource().Controlled(0)[Dimension::kHeap]
                                    : heap % kStillBlocks;
}

// By how many steps one kind of address is moved. The first two runs never agree.
uint64_t ShiftOf(uint64_t heap, uint64_t still, uint64_t most) {
  if (OrderOf(heap) == Order::kPlain || (heap & still) != 0) return 0;
  const uint64_t value = heap % kStillBlocks;
  return Mix(SeedOf(value), still) % (most / 2) * 2 + (OrderOf(value) == Order::kAscending ? 1 : 2);
}

// Moving an executable takes time, so the first run leaves it where the kernel has put it.
uint64_t ShiftOfExecutable(const RunRequest& request) {
  const uint64_t heap = request.conditions[Dimension::kHeap];
  const uint64_t pages = ShiftOf(heap, kStillExecutable, kMostExecutableShifts);
  if (pages == 0 || OrderOf(heap) == Order::kAscending || request.bare) return 0;
  return (kMostExecutableShifts + pages - 1) * kPage;
}

void FillSpeedAndMemory(const RunRequest& request, Control& control) {
  const uint64_t speed = request.conditions[Dimension::kElapsedTime];
  control.counts_time = speed == kCountedClock ? 1 : 0;
  const bool is_usual = speed >= kCountedClock || request.spared.contains(Dimension::kElapsedTime);
  control.slowness =
      static_cast<int64_t>(is_usual ? std::min(speed, kCallersValue) : speed % kSlowCycles);
  control.slows_cycles = !is_usual && SlowsCycles(speed) && request.debugger.empty() ? 1 : 0;
  const uint64_t memory = request.conditions[Dimension::kMemory];
  control.fills_memory = memory != kSystemValue ? 1 : 0;
  control.heap_fill = HeapFill(memory);
  control.end_of_filled_tags = static_cast<uint32_t>(memory) >> 8;
  control.stack_fill = control.end_of_filled_tags == 0 ? StackFill(memory) : 0;
  control.scrubbed_program = memory >> 32;
}

absl::Status FillControl(const RunSetting& setting, const RunRequest& request,
                         const RuntimeFiles& runtime, Control& control) {
  const Conditions& conditions = request.conditions;
  control.heap = BlocksOf(conditions[Dimension::kHeap]);
  control.stack_shift = 16 * ShiftOf(conditions[Dimension::kHeap], kStillStack, kMostStackShifts);
  control.executable_shift = ShiftOfExecutable(request);
  FillSpeedAndMemory(request, control);
  control.machine = MachineFor(conditions, request.spared);
  // A debugger would stop at each trap, and is itself the tracer of what it starts.
  if (!request.debugger.empty()) control.machine.processor = 0;
  control.follows_programs =
      request.debugger.empty() && !request.bare && setting.guarded_tree.empty() ? 1 : 0;
  control.hash_seed = conditions[Dimension::kHashSeed];
  control.random = conditions[Dimension::kRandom];
  const uint64_t threads = conditions[Dimension::kThreads];
  control.threads = threads & ~(kPatientThreads | kLoggedThreads);
  control.thread_patience = (threads & kPatientThreads) != 0 ? kPatience : 1;
  control.logs_turns = (threads & kLoggedThreads) != 0 ? 1 : 0;
  control.directory_order = conditions[Dimension::kDirectoryOrder];
  control.clock = static_cast<int64_t>(conditions[Dimension::kTime]);
  control.file_age = static_cast<int64_t>(
      std::max(conditions[Dimension::kFileTime], kCallersValue) - kCallersValue);
  control.ages_all_inputs = request.ages_all_inputs ? 1 : 0;
  if (setting.pretend_process_ids) {
    control.first_process_id = (setting.as_in_namespace ? 0 : kFirstPretendedId) +
                               static_cast<int32_t>(conditions[Dimension::kProcessId]);
  }
  // Files are stamped from the coarse clock, which lags.
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  control.started = now.tv_sec * kSecond + now.tv_nsec;
  control.retire_budget = kRetiredBytes;
  control.offline = request.offline || request.tentative ? 1 : 0;
  control.refuses_old_pipes = request.tentative ? 1 : 0;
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
  RETURN_IF_ERROR(Set(control.temporary_ids, TemporaryIds()));
  if (request.bare) return absl::OkStatus();
  if (request.loop_trial != nullptr) control.loop_search = request.loop_trial->search;
  RETURN_IF_ERROR(Set(control.job_runners, setting.order.JobRunners()));
  if (setting.order.freedom != JobOrder::Freedom::kNone) {
    for (const std::string& name : setting.order.contested) control.contested.Add(HashOfName(name));
    if (OrderOf(control.threads) == Order::kDescending) {
      for (const std::string& name : setting.order.delayed_changes)
        control.delayed_changes.Add(HashOfName(name));
      for (const std::string& name : setting.order.delayed_uses)
        control.delayed_uses.Add(HashOfName(name));
    }
  }
  // Python imports the sitecustomize.py in this folder, which starts the SDK.
  RETURN_IF_ERROR(Set(control.search_path, absl::StrCat("PYTHONPATH=", runtime.folder, "/python")));
  RETURN_IF_ERROR(Set(control.tapped_libraries, Words(&Manifest::tapped_libraries)));
  std::vector<std::string> programs = {Words(&Manifest::tapped_programs), request.change.program};
  for (const Directives::Addition& addition : request.job->directives.additions)
    programs.push_back(addition.program);
  if (request.directives.deep_trace) programs.push_back(Words(&Manifest::deeply_tapped_programs));
  if (!request.job->directives.target.empty())
    programs.push_back(Words(&Manifest::target_tapped_programs));
  std::erase(programs, "");
  return Set(control.tapped_programs, absl::StrJoin(programs, " "));
}

std::string ProtocolMessage() {
  return EncodeMessage({"protocol", {{"version", absl::StrCat(wire::kVersion)}}});
}

std::string HookText(const RunRequest& request) {
  std::string text = ProtocolMessage();
  for (const Manifest* probe : Probes()) {
    for (const Manifest::Hook& hook : probe->hooks) {
      text += EncodeMessage({"hook",
                             {{"import", hook.import},
                              {"probe", probe->name},
                              {"folder", probe->folder},
                              {"module", hook.module}}});
    }
    for (const std::string& package : probe->helper_packages)
      text += EncodeMessage({"helper", {{"package", package}}});
    for (const std::string& package : probe->bystander_packages)
      text += EncodeMessage({"bystander", {{"package", package}}});
  }
  if (request.job->directives.sites || request.directives.sites)
    text += EncodeMessage({"pin_sites"});
  const auto is_forced = [&](Dimension dimension) {
    const Order order = OrderOf(request.conditions[dimension]);
    return order == Order::kAscending || order == Order::kDescending;
  };
  if (is_forced(Dimension::kHeap) || is_forced(Dimension::kHashSeed))
    text += EncodeMessage({"order_sets"});
  return text;
}

std::string DirectiveText(const RunSetting& setting, const RunRequest& request) {
  std::string text = ProtocolMessage();
  for (const Directives* directives : {&request.job->directives, &request.directives}) {
    for (Message& message : MessagesOf(*directives)) {
      for (auto& [name, value] : message.fields)
        value = ReplacePath(value, setting.tree, setting.shown_tree);
      text += EncodeMessage(message);
    }
  }
  if (const Change& change = request.change; !change.program.empty()) {
    Directives::Addition addition{change.program, change.arguments};
    for (std::string& argument : addition.arguments)
      absl::StrReplaceAll({{"{tree}", setting.shown_tree}}, &argument);
    for (const Message& message : MessagesOf({.additions = {addition}}))
      text += EncodeMessage(message);
  }
  constexpr std::array kOrders = {"plain", "sorted", "reversed", "shuffled"};
  for (const Dimension dimension :
       {Dimension::kHeap, Dimension::kHashSeed, Dimension::kHistory, Dimension::kBlockOrder}) {
    const uint64_t given = request.conditions[dimension];
    if (const uint64_t value = dimension == Dimension::kHeap ? BlocksOf(given) : given;
        value != kSystemValue) {
      text += EncodeMessage({"order",
                             {{"dimension", std::string(NameOf(dimension))},
                              {"order", kOrders[static_cast<size_t>(OrderOf(value))]},
                              {"value", absl::StrCat(value)}}});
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
  // The library is preloaded from the run's folder, since LD_PRELOAD cannot name a path with
  // spaces.
  const std::string name = absl::StrCat("/", BaseName(runtime.library()));
  const uint64_t steps =
      ShiftOf(request.conditions[Dimension::kHeap], kStillLibraries, kMostLibraryShifts);
  RETURN_IF_ERROR(PlaceLibrary(runtime.library(), setting.folder + name, steps * kLibraryStep));
  RETURN_IF_ERROR(
      PlaceLibrary(runtime.mover(), absl::StrCat(setting.folder, "/", wire::kMoverFile), 0));
  std::string library = setting.shown_folder + name;

  const auto control = std::make_unique<Control>();
  RETURN_IF_ERROR(FillControl(setting, request, runtime, *control));
  RETURN_IF_ERROR(WriteMachineFiles(setting.folder, *control));
  RETURN_IF_ERROR(Set(control->library, library));
  RETURN_IF_ERROR(Set(control->tap, runtime.tap()));
  RETURN_IF_ERROR(
      write(wire::kControlFile, {reinterpret_cast<char*>(control.get()), sizeof(Control)}));
  RETURN_IF_ERROR(write(wire::kEventFile, ""));
  if (request.loop_trial != nullptr)
    RETURN_IF_ERROR(write(loop::kUndoFile, request.loop_trial->undo));
  RETURN_IF_ERROR(write(wire::kHookFile, HookText(request)));
  RETURN_IF_ERROR(write(wire::kDirectiveFile, DirectiveText(setting, request)));
  return library;
}

std::string TemporaryIds() { return Words(&Manifest::temporary_ids); }

RunFlags ReadFlags(const std::string& folder) {
  const std::string page = ReadFile(absl::StrCat(folder, "/", wire::kControlFile)).value_or("");
  if (page.size() != sizeof(Control)) return {.events_lost = true};
  const auto is_set = [&](size_t offset) {
    int32_t flag = 0;
    memcpy(&flag, &page[offset], sizeof flag);
    return flag != 0;
  };
  return {is_set(offsetof(Control, events_lost)), is_set(offsetof(Control, felt_slowness)),
          is_set(offsetof(Control, starved_threads))};
}

void RemovePlumbing(const std::string& folder, const RuntimeFiles& runtime) {
  const std::string library = runtime.library();
  for (const std::string_view name : std::initializer_list<std::string_view>{
           wire::kControlFile, wire::kEventFile, wire::kCreatedFolder, wire::kMachineFolder,
           wire::kMoverFile, Plan::kFile, BaseName(library)})
    RemoveTree(absl::StrCat(folder, "/", name));
}

}  // namespace lockstep::engine
