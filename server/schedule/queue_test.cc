#include "server/schedule/queue.h"

#include <future>
#include <new>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::server {
namespace {

using testing::HasSubstr;
using v1::TaskReport;

class QueueTest : public testing::Test {
 protected:
  ~QueueTest() override { cancelled_ = true; }

  void Start(Batch batch, size_t tasks = 1) {
    batch.tasks.resize(tasks);
    result_ = std::async(std::launch::async, [this, batch] {
      return queue_.Run(
          batch, [](size_t, const TaskReport&) {}, [this] { return cancelled_.load(); });
    });
    while (queue_.Status().tasks().empty()) absl::SleepFor(absl::Milliseconds(1));
  }

  // Empty if the worker is given nothing.
  std::string Take(const std::string& name, const std::string& host = "",
                   const std::string& architecture = "x86_64") {
    v1::LeaseRequest request;
    v1::Worker& worker = *request.mutable_worker();
    worker.set_id(name);
    worker.set_name(name);
    worker.set_host(host);
    worker.set_architecture(architecture);
    worker.set_own(name == "own");
    int looks = 0;
    return queue_.Take(request, [&] { return ++looks > 2; }).id();
  }

  absl::Status Report(const std::string& lease, TaskReport::State state,
                      const std::string& reason = "") {
    TaskReport report;
    report.set_lease(lease);
    report.set_state(state);
    report.set_reason(reason);
    return queue_.Report(report);
  }

  Config config_{.queue = 2};
  const Log log_;
  Queue queue_{config_, log_};
  std::atomic<bool> cancelled_ = false;
  std::future<absl::StatusOr<std::vector<Queue::Outcome>>> result_;
};

TEST_F(QueueTest, ALostWorkersTaskIsRedoneAndItsLateResultIgnored) {
  config_.lease = absl::Seconds(2);
  Start({});
  const std::string first = Take("silent");
  std::string second;
  while (second.empty()) second = Take("other");
  EXPECT_TRUE(absl::IsNotFound(Report(first, TaskReport::DONE, "late")));
  EXPECT_TRUE(Report(second, TaskReport::DONE, "in time").ok());
  EXPECT_TRUE(absl::IsNotFound(Report(second, TaskReport::DONE, "again")));
  EXPECT_EQ(result_.get().value()[0].report.reason(), "in time");
}

TEST_F(QueueTest, ATaskThatEndsEveryWorkerFails) {
  Start({});
  for (int loss = 0; loss < 10; ++loss)
    ASSERT_TRUE(Report(Take("worker"), TaskReport::GIVEN_BACK).ok());
  EXPECT_THAT(result_.get().status().message(), HasSubstr("limit too low"));
}

TEST_F(QueueTest, WaitsForAWorkerThatHasWhatItNeeds) {
  Batch batch{.tasks = {{}}, .patient = true};
  batch.tasks[0].mutable_request()->add_needs("arch=aarch64");
  Start(batch);
  EXPECT_EQ(Take("a"), "");
  EXPECT_THAT(queue_.Status().tasks(0).waits_for(),
              HasSubstr("a cannot: it is x86_64, not aarch64"));
  ASSERT_TRUE(Report(Take("b", "", "aarch64"), TaskReport::UNABLE, "no nvcc").ok());
  EXPECT_EQ(Take("b", "", "aarch64"), "");
  EXPECT_NE(Take("c", "", "aarch64"), "");
}

TEST_F(QueueTest, PartsGoToOtherHostsOrToAlikeWorkers) {
  Start({.placement = Batch::Placement::kDifferentHosts}, 2);
  const std::string first = Take("a", "one");
  EXPECT_EQ(Take("b", "one"), "");
  ASSERT_TRUE(Report(first, TaskReport::DONE).ok());
  EXPECT_EQ(Take("b", "one"), "");
  ASSERT_TRUE(Report(Take("c", "two", "aarch64"), TaskReport::DONE).ok());
  EXPECT_TRUE(result_.get().ok());

  Start({.placement = Batch::Placement::kSameKindOfWorker}, 2);
  EXPECT_NE(Take("a"), "");
  EXPECT_EQ(Take("c", "", "aarch64"), "");
  EXPECT_NE(Take("b"), "");
}

TEST_F(QueueTest, TheServerWorksOnlyWithoutWorkers) {
  Take("other");
  Start({});
  EXPECT_EQ(Take("own"), "");
  v1::LeaseRequest farewell;
  farewell.mutable_worker()->set_id("other");
  farewell.set_leaving(true);
  queue_.Take(farewell, [] { return false; });
  EXPECT_NE(Take("own"), "");
}

TEST_F(QueueTest, AListenerThatRunsOutOfMemoryFailsItsBatch) {
  const Batch batch{.tasks = {{}}, .patient = true};
  // It is told that there is no worker.
  const Queue::Listener listener = [](size_t, const TaskReport&) { throw std::bad_alloc(); };
  EXPECT_TRUE(absl::IsInternal(queue_.Run(batch, listener, [] { return false; }).status()));
  EXPECT_TRUE(queue_.Status().tasks().empty());
}

TEST_F(QueueTest, IsBusyAtItsLimit) {
  const auto first = queue_.Admit();
  auto second = queue_.Admit();
  EXPECT_THAT(queue_.Admit().status().message(), testing::StartsWith("busy"));
  second->reset();
  EXPECT_TRUE(queue_.Admit().ok());
}

}  // namespace
}  // namespace lockstep::server
