#include "server/server.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <future>
#include <new>

#include "absl/time/clock.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/security/credentials.h"
#include "gtest/gtest.h"
#include "proto/service.grpc.pb.h"

namespace lockstep::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Does what the command's first word says.
v1::Check Script(const v1::CheckRequest& request, engine::CheckSink& sink,
                 const std::atomic<bool>& cancelled) {
  const std::string& word = request.command(0);
  v1::Check check;
  if (word == "throw") throw std::bad_alloc();
  if (word != "undecided") check.set_verdict(v1::Check::DETERMINISTIC);
  if (word == "blob") check.add_runs()->set_trace(sink.Keep(std::string(5 << 20, 'x')).value());
  if (word == "wordy") check.set_summary(std::string(600'000, 'x'));
  if (word == "wait") {
    EXPECT_TRUE(sink.Decided(check).ok());
    sink.Report({});
    while (!cancelled) absl::SleepFor(absl::Milliseconds(1));
  }
  return check;
}

absl::Status Validate(const v1::CheckRequest& request) {
  if (request.command(0) != "refuse") return absl::OkStatus();
  return absl::NotFoundError("no such program: " + std::string(100'000, '\xff'));
}

class ServerTest : public testing::Test {
 protected:
  // One RunCheck call.
  struct Call {
    Call(v1::CheckService::Stub& stub, const std::string& word) {
      v1::CheckRequest request;
      request.add_command(word);
      stream = stub.RunCheck(&context, request);
    }

    v1::CheckEvent Await(v1::CheckEvent::EventCase wanted) const {
      v1::CheckEvent event;
      while (stream->Read(&event) && event.event_case() != wanted) {
      }
      return event;
    }

    v1::Check Result() const {
      v1::Check check = Await(v1::CheckEvent::kFinished).finished();
      EXPECT_TRUE(stream->Finish().ok());
      return check;
    }

    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientReader<v1::CheckEvent>> stream;
  };

  ServerTest() {
    // A socket's path must be short, and the test's folder may not be.
    std::filesystem::current_path(testing::TempDir());
    RemoveTree(database_);
    server_ = Start("socket").value();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    channel_ =
        grpc::CreateCustomChannel("unix:socket", grpc::InsecureChannelCredentials(), arguments);
    stub_ = v1::CheckService::NewStub(channel_);
  }

  std::unique_ptr<Store> OpenStore() {
    return Store::Open(database_, Store::IfMissing::kCreate).value();
  }

  absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& socket) {
    // Each server has a database of its own, but for the first.
    const std::string database = server_ ? database_ + socket : database_;
    return Server::Start({Validate, Script},
                         Store::Open(database, Store::IfMissing::kCreate).value(),
                         {.listen = {"unix:" + socket}, .tasks = 0}, Log(), {}, {});
  }

  std::vector<std::vector<int64_t>> Pages(uint32_t size) {
    std::vector<std::vector<int64_t>> pages;
    v1::ListChecksRequest request;
    request.set_page_size(size);
    do {
      grpc::ClientContext context;
      v1::ListChecksResponse page;
      EXPECT_TRUE(stub_->ListChecks(&context, request, &page).ok());
      pages.emplace_back();
      for (const v1::Check& check : page.checks()) pages.back().push_back(check.id());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return pages;
  }

  const std::string database_ = testing::TempDir() + "server.db";
  std::unique_ptr<Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::CheckService::Stub> stub_;
};

TEST_F(ServerTest, AnswersHealthChecks) {
  for (const std::string service : {"", "lockstep.v1.CheckService"}) {
    // The health messages have the same wire form as these: a string, and a number.
    v1::ReadBlobRequest request;
    request.set_id(service);
    v1::GetCheckRequest response;
    grpc::ClientContext context;
    std::promise<grpc::Status> status;
    grpc::TemplatedGenericStub<v1::ReadBlobRequest, v1::GetCheckRequest> stub(channel_);
    stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                   [&](const grpc::Status& result) { status.set_value(result); });
    EXPECT_TRUE(status.get_future().get().ok());
    EXPECT_EQ(response.id(), 1) << "SERVING";
  }
}

TEST_F(ServerTest, ARefusedRequestIsNotStored) {
  const grpc::Status status = Call(*stub_, "refuse").stream->Finish();
  EXPECT_EQ(status.error_code(), grpc::INVALID_ARGUMENT);
  EXPECT_THAT(status.error_message(), HasSubstr("no such program"));
  EXPECT_TRUE(absl::IsNotFound(OpenStore()->Get(0).status()));
}

TEST_F(ServerTest, AFaultOfTheEngineIsAnError) {
  for (const std::string word : {"throw", "undecided"}) {
    const v1::Check check = Call(*stub_, word).Result();
    EXPECT_EQ(check.verdict(), v1::Check::ERROR);
    EXPECT_THAT(OpenStore()->Get(check.id()).value().summary(), HasSubstr("internal error"));
  }
}

TEST_F(ServerTest, BlobsFitTheDefaultMessageLimit) {
  v1::ReadBlobRequest request;
  request.set_id(Call(*stub_, "blob").Result().runs(0).trace());
  grpc::ClientContext context;
  const auto stream = stub_->ReadBlob(&context, request);
  std::string content;
  for (v1::BlobChunk chunk; stream->Read(&chunk);) content += chunk.data();
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_TRUE(content == std::string(5 << 20, 'x'));
}

TEST_F(ServerTest, PagesEndByCountOrBySize) {
  for (const std::string word : {"pass", "wordy", "wordy", "pass"}) Call(*stub_, word).Result();
  EXPECT_THAT(Pages(2), ElementsAre(ElementsAre(4, 3), ElementsAre(2, 1)));
  EXPECT_THAT(Pages(0), ElementsAre(ElementsAre(4, 3, 2), ElementsAre(1)));
}

TEST_F(ServerTest, AClientThatGoesAwayCancelsItsCheck) {
  Call call(*stub_, "wait");
  call.Await(v1::CheckEvent::kProgress);
  call.context.TryCancel();
  const auto store = OpenStore();
  while (store->Get(1).value().verdict() == v1::Check::VERDICT_UNSPECIFIED) {
    absl::SleepFor(absl::Milliseconds(5));
  }
  EXPECT_EQ(store->Get(1).value().verdict(), v1::Check::ERROR);
  EXPECT_EQ(store->Get(1).value().summary(), "the client went away");
}

TEST_F(ServerTest, StoppingEndsChecksAndRemovesTheSocket) {
  const Call call(*stub_, "wait");
  call.Await(v1::CheckEvent::kProgress);
  auto result = std::async(std::launch::async, [&] { return call.Result(); });
  server_.reset();
  EXPECT_EQ(result.get().summary(), "the server was stopped");
  EXPECT_EQ(OpenStore()->Get(1).value().verdict(), v1::Check::ERROR);
  EXPECT_FALSE(std::filesystem::exists("socket"));
}

TEST_F(ServerTest, TakesOverOnlyAStaleSocket) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status("socket").permissions(),
            perms::owner_read | perms::owner_write);
  EXPECT_THAT(Start("socket").status().message(), HasSubstr("another server is listening"));
  EXPECT_THAT(Server::Start({}, OpenStore(), {.tasks = 0}, Log(), {}, {}).status().message(),
              HasSubstr("another server is using"));
  EXPECT_EQ(Call(*stub_, "pass").Result().verdict(), v1::Check::DETERMINISTIC);

  ASSERT_TRUE(WriteFile("file", "precious").ok());
  EXPECT_THAT(Start("file").status().message(), HasSubstr("is not a socket"));
  EXPECT_EQ(ReadFile("file").value(), "precious");

  const sockaddr_un stale = {AF_UNIX, "stale"};
  ASSERT_EQ(bind(UniqueFd(socket(AF_UNIX, SOCK_STREAM, 0)).get(),
                 reinterpret_cast<const sockaddr*>(&stale), sizeof stale),
            0);
  EXPECT_TRUE(Start("stale").ok());
}

}  // namespace
}  // namespace lockstep::server
