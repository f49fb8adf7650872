// Turns a run's event log (wire::Event) into a RunTrace, by replaying the events in order.
//
// The log knows a process only by its id, which exec keeps and the system reuses. So the builder
// maps each id to the Process that it currently stands for, and each path to the file's current
// version. Writing a file starts a new version, unless the write keeps the content of a version
// whose digest has not been taken yet.

#include <algorithm>
#include <cstring>
#include <span>
#include <unordered_map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/trace/run_trace.h"
#include "compiler_core/trace/unmoved_path.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

using wire::Event;
using Lifetime = JobActivity::Lifetime;
using Touch = JobActivity::Touch;
using Strings = std::span<const std::string_view>;

void AddOnce(std::vector<int>& list, int value) {
  // Only recent entries are searched, or a linker with many inputs would take quadratic time.
  const auto recent = list.end() - std::min<ptrdiff_t>(std::ssize(list), 64);
  if (std::find(recent, list.end(), value) == list.end()) list.push_back(value);
}

class Builder {
 public:
  Builder(std::string shown_tree, std::string tree) {
    trace_.shown_tree = std::move(shown_tree);
    trace_.tree = std::move(tree);
  }

  // False if the event lacks what its type needs.
  bool Add(const Event& event, Strings strings) {
    const size_t needed = StringsNeeded(event);
    if (strings.size() < needed || (event.type == Event::kStart && needed < 2)) return false;
    if (trace_.processes.empty() && event.type != Event::kStart) return true;
    switch (event.type) {
      case Event::kStart:
        Start(event, strings);
        break;
      case Event::kFork:
        Fork(event.process, event.values[0]);
        break;
      case Event::kAlias:
        current_[event.process] = Current(event.values[0]);
        break;
      case Event::kExit:
        Exit(event.values[0], static_cast<int>(event.values[1]));
        break;
      case Event::kExecute:
        asked_for_.insert(UsersPath(strings[0]));
        break;
      case Event::kRead:
        Read(Current(event.process), UsersPath(strings[0]));
        break;
      case Event::kWrite:
        Write(event, UsersPath(strings[0]));
        break;
      case Event::kRename:
        Rename(UsersPath(strings[0]), UsersPath(strings[1]));
        for (const std::string_view path : strings.first(2))
          AddTouch(Touch::Kind::kChange, Current(event.process), UsersPath(path));
        break;
      case Event::kRetire:
        if (const auto found = trace_.latest.find(UsersPath(strings[0]));
            found != trace_.latest.end()) {
          const auto& [low, high, masked, size] = event.values;
          trace_.files[found->second].digest = {low, high, masked, size};
          trace_.files[found->second].retired_by = Current(event.process);
        }
        break;
      case Event::kThread:
        trace_.processes[Current(event.process)].threaded = true;
        break;
      case Event::kOwnAllocator:
        trace_.processes[Current(event.process)].own_allocator = true;
        break;
      case Event::kFollowed:
        trace_.processes[Current(event.process)].followed = true;
        break;
      case Event::kFault:
        trace_.faults.emplace_back(event.values[0], UsersPath(strings[0]));
        break;
      case Event::kInput:
        trace_.inputs.push_back(
            {UsersPath(strings[0]), Current(event.process), event.values[0] != 0});
        break;
      case Event::kSilenced:
        trace_.processes[Current(event.process)].silenced = true;
        break;
      case Event::kUncontrolled:
        trace_.uncontrolled_calls.push_back({.program = UsersPath(strings[0]),
                                             .caller = Current(event.process),
                                             .output = event.values[0],
                                             .output_file = Latest(UsersPath(strings[1]))});
        last_call_[event.process] = trace_.uncontrolled_calls.size() - 1;
        break;
      case Event::kHandedOver:
        HandOver(event, Latest(UsersPath(strings[0])));
        break;
      case Event::kBind:
        trace_.bound.insert(AddressIn(event, strings));
        break;
      case Event::kListen:
        trace_.served.insert(AddressIn(event, strings));
        break;
      case Event::kConnect:
        trace_.called.insert(AddressIn(event, strings));
        break;
      default:
        return AddActivity(event, strings);
    }
    return true;
  }

  void AddStageFile(const std::string& folder, const std::string& name) {
    uint64_t id = 0;
    if (absl::SimpleAtoi(name.substr(0, name.find('.')), &id) && current_.contains(id)) {
      trace_.processes[current_[id]].stage_files.push_back(absl::StrCat(folder, "/", name));
    }
  }

  RunTrace Finish() && {
    for (const auto& [id, time] : spawned_) SetLifetime(id, {time});
    for (const Process& process : trace_.processes) asked_for_.erase(process.program);
    trace_.unseen_programs = std::move(asked_for_);
    for (const UncontrolledCall& call : trace_.uncontrolled_calls)
      trace_.unseen_programs.insert(call.program);
    return std::move(trace_);
  }

 private:
  static size_t StringsNeeded(const Event& event) {
    switch (event.type) {
      case Event::kStart:
        return 2 + event.values[1];
      case Event::kRename:
      case Event::kUncontrolled:
        return 2;
      case Event::kFork:
      case Event::kAlias:
      case Event::kExit:
      case Event::kThread:
      case Event::kOwnAllocator:
      case Event::kFollowed:
      case Event::kSilenced:
      case Event::kRunsJobs:
      case Event::kSpawned:
      case Event::kReaped:
        return 0;
      default:
        return 1;
    }
  }

  bool AddActivity(const Event& event, Strings strings) {
    JobActivity& activity = trace_.activity;
    const auto touch = [&](Touch::Kind kind) {
      AddTouch(kind, Current(event.process), UsersPath(strings[0]));
    };
    const uint64_t value = event.values[0];
    const auto time = static_cast<int64_t>(event.values[1]);
    switch (event.type) {
      case Event::kRunsJobs:
        activity.job_runners[Current(event.process)] = event.process;
        break;
      case Event::kSpawned:
        spawned_.emplace(value, time);
        break;
      case Event::kReaped:
        if (const auto spawned = spawned_.extract(value))
          SetLifetime(value, {spawned.mapped(), time, event.values[2] != 0});
        break;
      case Event::kHolds:
        if (value == 0) touch(Touch::Kind::kHold);
        if (value != 0) activity.pipe_readers.emplace(strings[0], Current(event.process));
        break;
      case Event::kLookups:
        for (const std::string_view tail : strings) {
          for (const std::string_view name : {tail, tail.substr(tail.rfind('/') + 1)})
            AddOnce(activity.lookups[std::string(name)], Current(value));
        }
        break;
      case Event::kList:
        touch(value != 0 ? Touch::Kind::kListByCreation : Touch::Kind::kList);
        activity.touches.back().pattern = strings.back();
        break;
      case Event::kCreate:
        touch(Touch::Kind::kCreate);
        break;
      case Event::kChange:
        touch(Touch::Kind::kChange);
        break;
      default:
        return false;
    }
    return true;
  }

  void AddTouch(Touch::Kind kind, int process, const std::string& path) {
    trace_.activity.touches.push_back({kind, process, path});
  }

  // The lifetime belongs to the first of the executables that ran under the id.
  void SetLifetime(uint64_t id, const Lifetime& lifetime) {
    const auto found = current_.find(id);
    if (found == current_.end()) return;
    int first = found->second;
    for (int parent = 0; (parent = trace_.processes[first].parent) != kNoIndex &&
                         trace_.processes[parent].successor == first;)
      first = parent;
    trace_.activity.lifetimes.emplace(first, lifetime);
  }

  SocketAddress AddressIn(const Event& event, Strings strings) const {
    return {UsersPath(strings[0]), static_cast<uint16_t>(event.values[0])};
  }

  int Latest(const std::string& path) const {
    const auto found = trace_.latest.find(path);
    return found != trace_.latest.end() ? found->second : kNoIndex;
  }

  std::string UsersPath(std::string_view path) const {
    return UnmovedPath(path, trace_.shown_tree, trace_.tree);
  }

  int Append(uint64_t id, int parent) {
    const int index = static_cast<int>(trace_.processes.size());
    trace_.processes.emplace_back().parent = parent;
    if (parent != kNoIndex) trace_.processes[parent].children.push_back(index);
    return current_[id] = index;
  }

  // The root adopts a process whose parent was not seen.
  int ParentFor(uint64_t id) const {
    const auto found = current_.find(id);
    return found != current_.end() ? found->second : (trace_.processes.empty() ? kNoIndex : 0);
  }

  int Fork(uint64_t id, uint64_t parent_id) {
    const int parent = ParentFor(parent_id);
    const int index = Append(id, parent);
    trace_.processes[index].forked = true;
    if (trace_.activity.job_runners.contains(parent)) trace_.activity.job_runners[index] = id;
    trace_.processes[index].program = trace_.processes[parent].program;
    return index;
  }

  // The Process that an id stands for. The child of a vfork logs no fork event, so an unknown id
  // becomes a child of the root until its kStart names its real parent.
  int Current(uint64_t id) {
    const auto found = current_.find(id);
    return found != current_.end() ? found->second : *unannounced_.insert(Fork(id, 0)).first;
  }

  void Start(const Event& event, Strings strings) {
    const auto found = current_.find(event.process);
    const int before = found != current_.end() && !trace_.processes[found->second].wait_status
                           ? found->second
                           : kNoIndex;
    int index = before;
    if (before == kNoIndex) {
      index = Append(event.process, ParentFor(event.values[0]));
    } else if (unannounced_.erase(before) != 0) {
      index = Append(event.process, ParentFor(event.values[0]));
    } else if (!trace_.processes[before].forked && before != launcher_) {
      index = Append(event.process, before);
      trace_.processes[before].successor = index;
      // It runs beside the children that were never reaped.
      trace_.activity.lifetimes[index] = {Lifetime::kNever - 1};
    }
    launcher_ = trace_.processes.size() == 1 && before == kNoIndex ? 0 : kNoIndex;

    Process& process = trace_.processes[index];
    process.forked = false;
    trace_.activity.job_runners.erase(index);
    process.program = UsersPath(strings[0]);
    process.directory = UsersPath(strings[1]);
    const Strings arguments = strings.subspan(2, event.values[1]);
    process.arguments.assign(arguments.begin(), arguments.end());
    const Strings entries = strings.subspan(2 + event.values[1]);
    if (last_environment_ == nullptr || !std::ranges::equal(*last_environment_, entries)) {
      last_environment_ =
          std::make_shared<const std::vector<std::string>>(entries.begin(), entries.end());
    }
    process.environment = last_environment_;
    process.input = event.values[2];
    process.output = event.values[3];
    // An executable that the run itself built is an input of all that it writes.
    if (Latest(process.program) != kNoIndex) Read(index, process.program);
  }

  void Exit(uint64_t id, int wait_status) {
    const auto found = current_.find(id);
    if (found == current_.end()) return;
    for (int at = found->second;;) {
      trace_.processes[at].wait_status = wait_status;
      const int parent = trace_.processes[at].parent;
      if (parent == kNoIndex || trace_.processes[parent].successor != at) return;
      at = parent;
    }
  }

  void Read(int process, const std::string& path) {
    AddTouch(Touch::Kind::kRead, process, path);
    if (const int file = Latest(path); file != kNoIndex) {
      AddOnce(trace_.processes[process].reads, file);
    } else {
      trace_.untraced_files.insert(path);
    }
  }

  void HandOver(const Event& event, int file) {
    const auto call = last_call_.find(event.process);
    if (call == last_call_.end() || file == kNoIndex) return;
    const auto& [low, high, masked, size] = event.values;
    trace_.uncontrolled_calls[call->second].named_files.emplace_back(
        file, ContentDigest{low, high, masked, size});
  }

  void Write(const Event& event, const std::string& path) {
    const bool keeps = event.values[0] != 0;
    const int process = Current(event.process);
    if (event.values[1] == 0) AddTouch(Touch::Kind::kChange, process, path);
    int& index = trace_.latest.emplace(path, kNoIndex).first->second;
    if (index == kNoIndex || !keeps || trace_.files[index].digest) {
      trace_.files.push_back({.path = path,
                              .previous = keeps ? index : kNoIndex,
                              .continues_input = keeps && index == kNoIndex});
      index = static_cast<int>(trace_.files.size()) - 1;
    }
    trace_.files[index].writers.push_back({process, event.values[1] != 0});
    AddOnce(trace_.processes[process].writes, index);
  }

  void Rename(const std::string& from, const std::string& to) {
    std::vector<int> moved;
    for (auto entry = trace_.latest.lower_bound(from);
         entry != trace_.latest.end() && entry->first.starts_with(from);) {
      if (IsWithin(entry->first, from)) {
        moved.push_back(entry->second);
        entry = trace_.latest.erase(entry);
      } else {
        ++entry;
      }
    }
    trace_.latest.erase(to);
    for (const int index : moved) {
      std::string& path = trace_.files[index].path;
      path.replace(0, from.size(), to);
      trace_.latest[path] = index;
    }
  }

  RunTrace trace_;
  std::unordered_map<uint64_t, int> current_;
  // By process id: when a process that has not been reaped was started.
  std::unordered_map<uint64_t, int64_t> spawned_;
  // Processes whose parent is not known until they call exec.
  std::set<int> unannounced_;
  // The executables that were passed to exec. Those that never log kStart could not be traced.
  std::set<std::string> asked_for_;
  // By process id: the index of its latest call of an uncontrolled program.
  std::unordered_map<uint64_t, size_t> last_call_;
  std::shared_ptr<const std::vector<std::string>> last_environment_;
  // The run's first executable only starts the user's command, which then overwrites its entry.
  int launcher_ = kNoIndex;
};

}  // namespace

absl::StatusOr<RunTrace> ReadRunTrace(const std::string& folder, const std::string& shown_tree,
                                      const std::string& tree) {
  ASSIGN_OR_RETURN(const std::string log, ReadFile(absl::StrCat(folder, "/", wire::kEventFile)));
  absl::Status damaged = absl::DataLossError("a run's event log is cut short or damaged");
  Builder builder(shown_tree, tree);
  for (std::string_view rest = log; !rest.empty();) {
    Event event{};
    if (rest.size() < sizeof event) return damaged;
    memcpy(&event, rest.data(), sizeof event);
    if (event.size < sizeof event || event.size > rest.size()) return damaged;
    std::vector<std::string_view> strings =
        absl::StrSplit(rest.substr(sizeof event, event.size - sizeof event), '\0');
    strings.pop_back();
    if (!builder.Add(event, strings)) return damaged;
    rest.remove_prefix(event.size);
  }

  const std::string stages = absl::StrCat(folder, "/", wire::kStageFolder);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(stages));
  for (const std::string& name : names) builder.AddStageFile(stages, name);
  return std::move(builder).Finish();
}

}  // namespace lockstep::engine
