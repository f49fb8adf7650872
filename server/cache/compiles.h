#pragma once

// The cache of checked compiles.
//
// A request's *action* is its cache key: a digest of the submitter and of the whole request but for
// its input files and unkeyed variables. One action can have several entries, and each lists the
// files that its compile read or looked for (`CompileResult.assumed`). The server offers the newest
// entry that the request's inputs do not contradict. The client then tests those assumptions on its
// own files, and if one fails it asks again with that entry refused. An entry that a worker made is
// offered only if a worker still has the same toolchain.
//
// A result becomes an entry only if its check is DETERMINISTIC and nothing marked it uncacheable.
// The entry and its check are stored in one transaction.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "server/engine.h"
#include "server/schedule/dispatcher.h"

namespace lockstep::server {

// Answers the Compile call: from the cache, by joining an identical compile that is in progress, or
// by compiling. Threads may share it.
class Compiles {
 public:
  // Says whether the server's own worker has an entry's toolchain. Null if there is no such worker.
  using ToolchainTest = std::function<bool(const v1::CompileResult&)>;

  Compiles(const Engine& engine, Store& store, Queue& queue, Dispatcher& dispatcher,
           const Config& config, const Log& log, ToolchainTest has_toolchain)
      : engine_(engine),
        store_(store),
        queue_(queue),
        dispatcher_(dispatcher),
        config_(config),
        log_(log),
        has_toolchain_(std::move(has_toolchain)) {}

  // `gone` says whether the caller has stopped waiting.
  absl::StatusOr<v1::CompileResult> Compile(const v1::CompileRequest& request,
                                            const std::string& submitter,
                                            const std::function<bool()>& gone)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Cancels the compiles that are in progress.
  void Stop() { stopping_ = true; }

 private:
  // A compile in progress. Identical requests wait for it and share its result.
  struct Flight;
  struct Order {
    const v1::CompileRequest& request;
    const std::string& submitter;
    const std::string& action;
    const std::function<bool()>& abandoned;
  };

  absl::StatusOr<v1::CompileResult> Produce(const Order& order);
  absl::StatusOr<std::vector<v1::CompileResult>> Candidates(const Order& order);
  absl::StatusOr<v1::CompileResult> CompileInPlace(const Order& order);
  absl::StatusOr<v1::CompileResult> CompileOnWorker(const Order& order,
                                                    std::vector<v1::CompileResult> candidates);
  // Stores the compile's check, and adds a cache entry if the result may be served again.
  absl::StatusOr<v1::CompileResult> Record(const Order& order, engine::Compiled compiled);

  const Engine& engine_;
  Store& store_;
  Queue& queue_;
  Dispatcher& dispatcher_;
  const Config& config_;
  const Log& log_;
  const ToolchainTest has_toolchain_;
  std::atomic<bool> stopping_ = false;

  absl::Mutex mutex_;
  std::map<std::string, std::shared_ptr<Flight>> flights_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::server
