#include "server/schedule/queue.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/text.h"

namespace lockstep::server {
namespace {

using v1::TaskReport;

constexpr absl::Duration kTick = absl::Milliseconds(100);
// An idle worker takes a task sooner than this, so a shorter wait causes neither a progress message
// nor a Slurm job.
constexpr absl::Duration kShortWait = absl::Milliseconds(300);
// Workers that start together with the server have all connected within this time.
constexpr absl::Duration kStartOfWorkers = absl::Seconds(2);
// How long an impatient batch waits for a Slurm job. Those are compiles, which the client can do
// itself.
constexpr absl::Duration kLongestWaitForJob = absl::Minutes(5);
// A task that crashes its workers fails after this many, so that it cannot take down all of them.
constexpr int kMostLosses = 10;

bool IsSlurmWorker(const v1::Worker& worker) { return worker.token().starts_with(kClusterPrefix); }

std::string MissingHardware(const v1::Task& task, const v1::Worker& worker) {
  for (std::string_view need : task.request().needs()) {
    if (need == "gpu" && worker.gpus().empty()) return "it has no GPU";
    if (absl::ConsumePrefix(&need, "arch=") && need != worker.architecture())
      return absl::StrCat("it is ", worker.architecture(), ", not ", need);
  }
  return "";
}

bool AreAlike(const v1::Worker& first, const v1::Worker& second) {
  return first.architecture() == second.architecture() &&
         std::map(first.toolchains().begin(), first.toolchains().end()) ==
             std::map(second.toolchains().begin(), second.toolchains().end());
}

// Passes reports to the listener. It catches exceptions, such as bad_alloc, because Run calls it
// with the mutex released and must not be unwound in that state.
absl::Status Pass(const std::vector<std::pair<size_t, TaskReport>>& news,
                  const Queue::Listener& listener) {
  try {
    for (const auto& [task, report] : news) listener(task, report);
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("internal error: ", error.what()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Queue::Place> Queue::Admit(bool even_if_full) {
  const absl::MutexLock lock(mutex_);
  if (draining_) return absl::UnavailableError("the server is stopping");
  if (places_ >= config_.queue && !even_if_full) {
    return absl::ResourceExhaustedError(absl::StrCat("busy: the server's queue is at its limit of ",
                                                     config_.queue, "; try again later"));
  }
  ++places_;
  return Place(nullptr, [this](void*) { --places_; });
}

absl::StatusOr<std::vector<Queue::Outcome>> Queue::Run(Batch batch, const Listener& listener,
                                                       const std::function<bool()>& cancelled) {
  const absl::MutexLock lock(mutex_);
  // A probable cache hit takes a worker only a moment, so it goes to the front of the queue.
  const auto entry =
      entries_.emplace(batch.tasks[0].candidates().empty() ? entries_.end() : entries_.begin());
  for (v1::Task& task : std::exchange(batch.tasks, {})) {
    v1::Limits& limits = *task.mutable_limits();
    limits.set_memory_bytes(config_.memory);
    limits.set_processes(config_.processes);
    limits.set_output_bytes(config_.output);
    limits.set_time_ms(absl::ToInt64Milliseconds(config_.time));
    entry->tickets.push_back({.task = std::move(task), .since = absl::Now()});
  }
  entry->batch = std::move(batch);
  work_ready_.SignalAll();

  for (bool over = false; !over;) {
    if (entry->news.empty()) entry->changed.WaitWithTimeout(&mutex_, kTick);
    Review(*entry);
    over = !entry->failure.ok() || std::ranges::all_of(entry->tickets, &Ticket::done);
    const auto news = std::exchange(entry->news, {});
    mutex_.unlock();
    absl::Status stop = Pass(news, listener);
    if (!over && cancelled()) stop.Update(absl::CancelledError("the check was interrupted"));
    mutex_.lock();
    entry->failure.Update(stop);
    over = over || !stop.ok();
  }

  std::vector<Outcome> outcomes;
  for (Ticket& ticket : entry->tickets) {
    if (!ticket.lease.empty() && IsSlurmWorker(ticket.holder))
      interrupted_.insert(ticket.holder.token());
    outcomes.push_back({std::move(ticket.result), ticket.holder.name()});
  }
  absl::Status failure = entry->failure;
  entries_.erase(entry);
  if (!failure.ok()) return failure;
  return outcomes;
}

void Queue::Review(Entry& entry) {
  const absl::Time now = absl::Now();
  for (Ticket& ticket : entry.tickets) {
    if (!ticket.lease.empty() && now - ticket.heard > config_.lease)
      Requeue(entry, ticket, "was lost");
    if (!ticket.waits() || (now - ticket.since < kShortWait && ticket.refusals.empty())) continue;
    bool hopeless = false;
    const std::string text = WaitsFor(entry, ticket, &hopeless);
    if (draining_ && !entry.started && entry.batch.check == 0) {
      entry.failure.Update(absl::UnavailableError("the server is stopping"));
    } else if (hopeless && !entry.batch.patient) {
      entry.failure.Update(absl::FailedPreconditionError("it needs " + text));
    } else if (now - ticket.since > config_.wait) {
      entry.failure.Update(absl::FailedPreconditionError(
          absl::StrCat("it waited ", absl::FormatDuration(config_.wait), " for ", text)));
    } else if (std::exchange(ticket.announced, text) != text) {
      TaskReport report;
      v1::Progress& progress = *report.add_progress();
      progress.set_phase(v1::Progress::WAITING);
      progress.set_text("for " + text);
      entry.news.emplace_back(&ticket - entry.tickets.data(), std::move(report));
    }
  }
}

void Queue::Requeue(Entry& entry, Ticket& ticket, std::string_view why) {
  const std::string text = absl::StrCat("the worker ", ticket.holder.name(), " ", why);
  log_.Write("task requeued", {{"check", entry.batch.check}, {"reason", text}});
  if (++ticket.losses == kMostLosses) {
    entry.failure.Update(absl::FailedPreconditionError(absl::StrCat(
        text, ", as were ", kMostLosses - 1, " before it: is a time or memory limit too low?")));
  }
  TaskReport report;
  report.add_progress()->set_phase(v1::Progress::WAITING);
  report.mutable_progress(0)->set_text(absl::StrCat("to start again, since ", text));
  entry.news.emplace_back(&ticket - entry.tickets.data(), std::move(report));
  ticket.lease.clear();
  ticket.announced.clear();
  ticket.since = absl::Now();
  work_ready_.SignalAll();
}

std::string Queue::Obstacle(const Entry& entry, const Ticket& ticket,
                            const v1::Worker& worker) const {
  if (const auto refusal = ticket.refusals.find(worker.id()); refusal != ticket.refusals.end())
    return refusal->second;
  for (const Ticket& other : entry.tickets) {
    if (other.waits()) continue;
    if (entry.batch.placement == Batch::Placement::kDifferentHosts &&
        other.holder.host() == worker.host())
      return absl::StrCat("its host ", worker.host(), " has a part already");
    if (entry.batch.placement == Batch::Placement::kSameKindOfWorker &&
        !AreAlike(other.holder, worker))
      return absl::StrCat("its compilers are not those of ", other.holder.name());
  }
  return MissingHardware(ticket.task, worker);
}

std::string Queue::WaitsFor(const Entry& entry, const Ticket& ticket, bool* hopeless) {
  if (draining_ && !entry.started) return "the server to start again";
  ForgetLostWorkers();
  const std::string cluster = cluster_state_.empty() ? "" : absl::StrCat(" (", cluster_state_, ")");
  std::string obstacle;
  bool all_refused = true;
  for (const auto& [id, presence] : workers_) {
    if (!Works(presence.worker)) continue;
    const std::string own = Obstacle(entry, ticket, presence.worker);
    if (own.empty()) return "a free worker" + cluster;
    if (obstacle.empty()) obstacle = absl::StrCat(presence.worker.name(), " cannot: ", own);
    all_refused = all_refused && ticket.refusals.contains(id);
  }
  const bool may_come = config_.slurm && !ticket.refused_by_cluster && !cluster_fails_ &&
                        absl::Now() - ticket.since < kLongestWaitForJob;
  if (hopeless != nullptr && !may_come)
    *hopeless = all_refused && (!obstacle.empty() || absl::Now() - ticket.since > kStartOfWorkers);
  if (obstacle.empty()) return "a worker; there is none" + cluster;
  return absl::StrCat("a worker that can do it; ", obstacle, cluster);
}

bool Queue::Works(const v1::Worker& worker) {
  return !worker.own() ||
         std::ranges::all_of(workers_, [](const auto& entry) { return entry.second.worker.own(); });
}

void Queue::ForgetLostWorkers() {
  const absl::Time limit = absl::Now() - config_.lease;
  std::erase_if(workers_, [&](const auto& entry) {
    const bool lost = entry.second.heard < limit;
    if (lost) log_.Write("worker lost", {{"worker", entry.second.worker.name()}});
    return lost;
  });
}

uint32_t Queue::TasksOf(const std::string& worker) const {
  uint32_t count = 0;
  for (const Entry& entry : entries_) {
    for (const Ticket& ticket : entry.tickets)
      count += !ticket.lease.empty() && ticket.holder.id() == worker ? 1 : 0;
  }
  return count;
}

bool Queue::Grant(const v1::Worker& worker, v1::Lease& lease) {
  if (!Works(worker)) return false;
  for (Entry& entry : entries_) {
    if (!entry.failure.ok() || (draining_ && !entry.started)) continue;
    for (Ticket& ticket : entry.tickets) {
      if (!ticket.waits()) continue;
      if (IsSlurmWorker(worker) && !MissingHardware(ticket.task, worker).empty())
        ticket.refused_by_cluster = true;
      if (!Obstacle(entry, ticket, worker).empty()) continue;
      // Spread a check over workers: at first, its parts go only to workers that have none of them.
      if (absl::Now() - ticket.since < kShortWait && std::ranges::any_of(
                                                         entry.tickets,
                                                         [&](const Ticket& other) {
                                                           return !other.waits() &&
                                                                  other.holder.id() == worker.id();
                                                         }))
        continue;
      entry.started = true;
      ticket.lease = RandomHex(16);
      ticket.holder = worker;
      ticket.since = ticket.heard = absl::Now();
      lease.set_id(ticket.lease);
      *lease.mutable_task() = ticket.task;
      log_.Write("task leased", {{"check", entry.batch.check}, {"worker", worker.name()}});
      return true;
    }
  }
  return false;
}

v1::Lease Queue::Take(const v1::LeaseRequest& request, const std::function<bool()>& gone) {
  const v1::Worker& worker = request.worker();
  v1::Lease lease;
  lease.set_duration_ms(absl::ToInt64Milliseconds(config_.lease));
  const absl::MutexLock lock(mutex_);
  if (request.leaving()) {
    if (workers_.erase(worker.id()) != 0) log_.Write("worker left", {{"worker", worker.name()}});
    return lease;
  }
  if (gone()) return lease;
  if (workers_.insert_or_assign(worker.id(), Presence{worker, absl::Now()}).second)
    log_.Write("worker joined", {{"worker", worker.name()}, {"token", worker.token()}});
  seen_others_ = seen_others_ || !worker.own();
  const absl::Time deadline = absl::Now() + std::min(config_.lease / 3, absl::Seconds(5));
  for (ForgetLostWorkers(); !gone() && !Grant(worker, lease) && absl::Now() < deadline;)
    work_ready_.WaitWithTimeout(&mutex_, kTick);
  return lease;
}

absl::Status Queue::Report(const TaskReport& report) {
  const absl::MutexLock lock(mutex_);
  for (Entry& entry : entries_) {
    const auto ticket = std::ranges::find(entry.tickets, report.lease(), &Ticket::lease);
    if (ticket == entry.tickets.end() || report.lease().empty()) continue;
    ticket->heard = absl::Now();
    workers_.insert_or_assign(ticket->holder.id(), Presence{ticket->holder, ticket->heard});
    if (!report.progress().empty() || report.state() == TaskReport::DECIDED)
      entry.news.emplace_back(ticket - entry.tickets.begin(), report);
    if (report.state() == TaskReport::GIVEN_BACK) {
      Requeue(entry, *ticket, "had to stop");
    } else if (report.state() == TaskReport::FAILED) {
      entry.failure.Update(absl::FailedPreconditionError(report.reason()));
    } else if (report.state() == TaskReport::UNABLE) {
      ticket->refusals[ticket->holder.id()] =
          report.reason().empty() ? "it gave no reason" : report.reason();
      ticket->refused_by_cluster = ticket->refused_by_cluster || IsSlurmWorker(ticket->holder);
      entry.started = entry.tickets.size() > 1;
      work_ready_.SignalAll();
    } else if (report.state() == TaskReport::DONE) {
      ticket->result = report;
      ticket->done = true;
    }
    if (report.state() != TaskReport::RUNNING && report.state() != TaskReport::DECIDED)
      ticket->lease.clear();
    entry.changed.Signal();
    return absl::OkStatus();
  }
  return absl::NotFoundError("the lease has ended");
}

void Queue::Drain() {
  const absl::MutexLock lock(mutex_);
  draining_ = true;
}

bool Queue::HasStartedWork() {
  const absl::MutexLock lock(mutex_);
  return std::ranges::any_of(entries_, &Entry::started);
}

bool Queue::HasSeenOtherWorkers() {
  const absl::MutexLock lock(mutex_);
  return seen_others_;
}

bool Queue::OwnWorkerWorks() {
  const absl::MutexLock lock(mutex_);
  ForgetLostWorkers();
  return std::ranges::all_of(workers_, [](const auto& entry) { return entry.second.worker.own(); });
}

Queue::Demand Queue::TakeDemand() {
  const absl::MutexLock lock(mutex_);
  ForgetLostWorkers();
  Demand demand{.interrupted = std::exchange(interrupted_, {}),
                .refused = std::exchange(refused_, {})};
  for (const Entry& entry : entries_) {
    const bool may_start = !draining_ || entry.started;
    const size_t waiting = std::ranges::count_if(entry.tickets, [&](const Ticket& ticket) {
      if (!ticket.waits() || ticket.refused_by_cluster || !may_start) return false;
      demand.any_waits = true;
      return absl::Now() - ticket.since > kShortWait;
    });
    if (waiting == 0) continue;
    demand.avoided.clear();
    for (const Ticket& ticket : entry.tickets) {
      if (demand.waiting == 0 && !ticket.waits() &&
          entry.batch.placement == Batch::Placement::kDifferentHosts &&
          IsSlurmWorker(ticket.holder))
        demand.avoided.insert(ticket.holder.name());
    }
    demand.waiting += waiting;
  }
  for (const auto& [id, presence] : workers_)
    demand.busy[presence.worker.token()] |= TasksOf(id) != 0;
  return demand;
}

void Queue::NoteRefusal(const v1::Worker& worker, const std::string& reason) {
  log_.Write("worker refused", {{"worker", worker.name()}, {"reason", reason}});
  const absl::MutexLock lock(mutex_);
  if (IsSlurmWorker(worker)) refused_[worker.token()] = reason;
}

void Queue::SetClusterState(std::string state, bool is_failing) {
  const absl::MutexLock lock(mutex_);
  cluster_fails_ = is_failing;
  cluster_state_ = std::move(state);
}

v1::ServerStatus Queue::Status() {
  const absl::MutexLock lock(mutex_);
  ForgetLostWorkers();
  v1::ServerStatus status;
  status.set_queue_limit(config_.queue);
  status.set_draining(draining_);
  status.set_cluster(cluster_state_);
  for (const Entry& entry : entries_) {
    for (const Ticket& ticket : entry.tickets) {
      if (ticket.done) continue;
      v1::ServerStatus::Entry& task = *status.add_tasks();
      task.set_check(entry.batch.check);
      task.set_submitter(entry.batch.submitter);
      task.set_command(entry.batch.command);
      task.set_seconds(absl::ToDoubleSeconds(absl::Now() - ticket.since));
      if (ticket.waits()) {
        task.set_waits_for(WaitsFor(entry, ticket));
      } else {
        task.set_worker(ticket.holder.name());
      }
    }
  }
  for (const auto& [id, presence] : workers_) {
    v1::Worker& worker = *status.add_workers() = presence.worker;
    worker.set_busy(TasksOf(id));
    // The id is a secret, since another worker could use it to impersonate this one.
    worker.clear_id();
  }
  return status;
}

}  // namespace lockstep::server
