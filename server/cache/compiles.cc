#include "server/cache/compiles.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/messages.h"
#include "server/store/blob_writer.h"
#include "server/store/compile_tables.h"
#include "server/store/trees.h"

namespace lockstep::server {
namespace {

// Part of every cache key. Raise it when old entries would be wrong under new rules.
constexpr int kCacheVersion = 3;
constexpr size_t kMostCandidates = 4;
constexpr absl::Duration kClientPollInterval = absl::Milliseconds(250);

// Returns the cache key. It includes the submitter, because a malicious compile could forge its own
// result, which must never be served to anyone else.
std::string ActionOf(v1::CompileRequest request, const std::string& submitter) {
  request.clear_inputs();
  request.clear_refused_entries();
  request.clear_unkeyed_environment();
  std::ranges::sort(*request.mutable_allow_gaps());
  std::ranges::sort(*request.mutable_environment());
  return BlobId(absl::StrCat(kCacheVersion, " ", submitter, " ", request.SerializeAsString()));
}

// Whether the request's inputs show that the entry is stale. This only saves a round trip, since
// the client validates every entry that it is offered.
bool Contradicts(const v1::CompileResult& entry,
                 const std::map<std::string_view, const v1::File*>& inputs) {
  return std::ranges::any_of(entry.assumed(), [&](const v1::File& file) {
    const auto given = inputs.find(file.path());
    return given != inputs.end() && !Agree(file, *given->second);
  });
}

class KeepingSink : public engine::CheckSink {
 public:
  explicit KeepingSink(BlobWriter& blobs) : blobs_(blobs) {}

  void Report(const v1::Progress& /*progress*/) override {}
  absl::StatusOr<std::string> Keep(std::string_view content) override {
    return blobs_.Keep(content);
  }
  absl::Status Decided(const v1::Check& /*check*/) override { return absl::OkStatus(); }

 private:
  BlobWriter& blobs_;
};

// Locks one byte, chosen by the action, of a file beside the database. Other processes with the
// same action wait until the returned descriptor is closed, and can then use this compile's entry.
UniqueFd TakeTurn(const std::string& database, const std::string& action) {
  UniqueFd file(open((database + "-compiles").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_start = std::stoll(action.substr(0, 14), nullptr, 16);
  lock.l_len = 1;
  while (fcntl(file.get(), F_OFD_SETLKW, &lock) != 0 && errno == EINTR) {
  }
  return file;
}

}  // namespace

struct Compiles::Flight {
  absl::Notification landed;
  absl::StatusOr<v1::CompileResult> result =
      absl::InternalError("the compile ended without a result");
  std::atomic<int> followers = 0;
};

absl::StatusOr<v1::CompileResult> Compiles::Compile(const v1::CompileRequest& request,
                                                    const std::string& submitter,
                                                    const std::function<bool()>& gone) {
  const auto note = [&](const v1::CompileResult& result) {
    return store_.Write(
        [&](Database& database) { return NoteCompile(database, submitter, request, result); });
  };
  if (request.skipped()) {
    v1::CompileResult done = request.done_here();
    // These ids refer to the client's own database, and mean nothing here.
    done.clear_check();
    done.clear_entry();
    RETURN_IF_ERROR(note(done));
    return v1::CompileResult();
  }
  const std::string action = ActionOf(request, submitter);
  // The ranks of a parallel job may each have a copy of the files, with different modification
  // times. They still share one compile. If times matter, the result says so and the client refuses
  // it.
  v1::CompileRequest timeless = request;
  for (v1::File& input : *timeless.mutable_inputs()) {
    if (request.refused_entries().empty()) input.clear_modified();
  }
  std::ranges::sort(*timeless.mutable_environment());
  const std::string key = action + BlobId(timeless.SerializeAsString());

  absl::ReleasableMutexLock lock(mutex_);
  const auto [place, leads] = flights_.try_emplace(key, std::make_shared<Flight>());
  const std::shared_ptr<Flight> flight = place->second;
  if (!leads) ++flight->followers;
  lock.Release();
  if (!leads) {
    while (!flight->landed.WaitForNotificationWithTimeout(kClientPollInterval) && !gone()) {
    }
    --flight->followers;
    if (!flight->landed.HasBeenNotified()) return absl::CancelledError("the client went away");
    return flight->result;
  }

  const std::function<bool()> abandoned = [&] {
    return stopping_ || (gone() && flight->followers == 0);
  };
  // This must also run if an allocation throws, or identical requests would wait for ever.
  const absl::Cleanup land = [&] {
    const absl::MutexLock ending(mutex_);
    flights_.erase(key);
    flight->landed.Notify();
  };
  flight->result = Produce({request, submitter, action, abandoned});
  if (flight->result.ok()) {
    flight->result->clear_toolchain_settings();
    if (flight->result->check() != 0) note(*flight->result).IgnoreError();
  } else {
    log_.Write("compile refused",
               {{"submitter", submitter}, {"reason", flight->result.status().message()}});
  }
  return flight->result;
}

absl::StatusOr<std::vector<v1::CompileResult>> Compiles::Candidates(const Order& order) {
  std::vector<v1::CompileResult> entries;
  RETURN_IF_ERROR(store_.Read([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(entries, ReadCacheEntries(database, order.action));
    return absl::OkStatus();
  }));
  std::map<std::string_view, const v1::File*> inputs;
  for (const v1::File& file : order.request.inputs()) inputs[file.path()] = &file;
  std::erase_if(entries, [&](const v1::CompileResult& entry) {
    return std::ranges::count(order.request.refused_entries(), entry.entry()) != 0 ||
           Contradicts(entry, inputs);
  });
  return entries;
}

absl::StatusOr<v1::CompileResult> Compiles::Produce(const Order& order) {
  if (order.request.in_place()) return CompileInPlace(order);
  ASSIGN_OR_RETURN(std::vector<v1::CompileResult> candidates, Candidates(order));
  if (has_toolchain_ && queue_.OwnWorkerWorks()) {
    const auto hit = std::ranges::find_if(candidates, has_toolchain_);
    if (hit != candidates.end()) return std::move(*hit);
    candidates.clear();
  }
  ASSIGN_OR_RETURN(const Queue::Place place, queue_.Admit());
  ASSIGN_OR_RETURN(const std::vector<std::string> missing,
                   AdmitInputs(store_, order.request, config_.output));
  if (missing.empty()) return CompileOnWorker(order, std::move(candidates));
  v1::CompileResult result;
  result.mutable_missing_blobs()->Assign(missing.begin(), missing.end());
  return result;
}

absl::StatusOr<v1::CompileResult> Compiles::CompileInPlace(const Order& order) {
  const UniqueFd turn = TakeTurn(store_.path(), order.action);
  ASSIGN_OR_RETURN(std::vector<v1::CompileResult> candidates, Candidates(order));
  if (!candidates.empty()) return std::move(candidates[0]);
  BlobWriter blobs(store_);
  KeepingSink sink(blobs);
  ASSIGN_OR_RETURN(engine::Compiled compiled, engine_.compile(order.request, sink, stopping_));
  RETURN_IF_ERROR(blobs.Flush());
  return Record(order, std::move(compiled));
}

absl::StatusOr<v1::CompileResult> Compiles::CompileOnWorker(
    const Order& order, std::vector<v1::CompileResult> candidates) {
  const v1::CompileRequest& request = order.request;
  const std::vector<std::string> command(request.command().begin(), request.command().end());
  const Secrets secrets(std::vector(request.environment().begin(), request.environment().end()),
                        command);
  Batch batch{.submitter = order.submitter,
              .command = ValidUtf8(secrets.Mask(ShownCommand(request)))};
  v1::Task& task = batch.tasks.emplace_back();
  *task.mutable_compile() = request;
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  task.mutable_candidates()->Assign(candidates.begin(), candidates.end());
  ASSIGN_OR_RETURN(
      std::vector<Queue::Outcome> outcomes,
      queue_.Run(std::move(batch), [](size_t, const v1::TaskReport&) {}, order.abandoned));
  const auto& [report, worker] = outcomes[0];
  const auto hit =
      std::ranges::find(candidates, report.compiled().entry(), &v1::CompileResult::entry);
  if (hit != candidates.end()) return std::move(*hit);

  engine::Compiled compiled{report.compiled()};
  if (!report.has_check() && report.check_blob().empty()) return Record(order, std::move(compiled));
  ASSIGN_OR_RETURN(compiled.check, dispatcher_.ValidatedCheck(report));
  v1::Check& check = *compiled.check;
  check.clear_workers();
  check.add_workers(worker);
  check.set_started_at(
      TimeText(absl::Now() - absl::Seconds(std::clamp(check.seconds(), 0.0, 86400.0))));
  check.set_suite("");
  // Store the inputs as the check's tree. The check can then be explained later, and having a tree
  // ensures that this happens in a sandbox.
  v1::CheckRequest& stored = *check.mutable_request();
  stored.clear_environment();
  stored.clear_standard_input();
  stored.clear_origin();
  stored.clear_tree();
  BlobWriter blobs(store_);
  for (const std::string& piece : TreePieces(request.inputs())) {
    ASSIGN_OR_RETURN(*stored.add_tree(), blobs.Keep(piece));
  }
  RETURN_IF_ERROR(blobs.Flush());
  return Record(order, std::move(compiled));
}

absl::StatusOr<v1::CompileResult> Compiles::Record(const Order& order, engine::Compiled compiled) {
  v1::CompileResult& result = compiled.result;
  result.clear_entry();
  result.clear_check();
  if (!compiled.check) {
    if (result.verdict() == v1::Check::DETERMINISTIC) result.set_verdict(v1::Check::ERROR);
    return std::move(result);
  }
  v1::Check& check = *compiled.check;
  check.set_submitter(order.submitter);
  // INCOMPLETE is not enough: its runs agreed, but a gap could hide a difference.
  const bool cacheable =
      check.verdict() == v1::Check::DETERMINISTIC && result.uncacheable().empty();
  if (!result.uncacheable().empty()) check.add_notes("not cached: " + result.uncacheable());
  RETURN_IF_ERROR(store_.Write([&](Database& database) -> absl::Status {
    const std::set<std::string> of_check = lockstep::BlobsOf(check);
    std::vector<std::string> blobs = BlobsOf(result);
    blobs.insert(blobs.end(), of_check.begin(), of_check.end());
    if (!order.request.in_place())
      std::ranges::move(ChunksOf(order.request.inputs()), std::back_inserter(blobs));
    ASSIGN_OR_RETURN(const std::vector<std::string> missing, ClaimBlobs(database, blobs));
    if (!missing.empty()) return absl::AbortedError("its files were collected as garbage");
    ASSIGN_OR_RETURN(const int64_t id, NewCheckId(database));
    check.set_id(id);
    result.set_check(id);
    RETURN_IF_ERROR(WriteCheck(database, check, /*finished=*/true));
    return cacheable ? AddCacheEntry(database, order.action, result) : absl::OkStatus();
  }));
  log_.Write("compiled", {{"check", check.id()},
                          {"submitter", order.submitter},
                          {"verdict", v1::Check::Verdict_Name(check.verdict())}});
  return std::move(result);
}

}  // namespace lockstep::server
