// Tests what the cache stores and serves. A scripted engine stands in for the compiler.

#include "server/cache/compiles.h"

#include "base/files.h"
#include "gtest/gtest.h"

namespace lockstep::server {
namespace {

v1::File Header(const std::string& content_id) {
  v1::File file;
  file.set_path("/src/a.h");
  file.set_kind(v1::File::REGULAR);
  file.set_has_content(true);
  file.add_chunks(content_id);
  return file;
}

class CompilesTest : public testing::Test {
 protected:
  CompilesTest() {
    request_.add_command("cc");
    request_.set_directory("/src");
    request_.set_in_place(true);
    SetVerdict(v1::Check::DETERMINISTIC);
  }

  static std::unique_ptr<Store> EmptyStore() {
    const std::string path = testing::TempDir() + "compiles.db";
    RemoveTree(path);
    return Store::Open(path, Store::IfMissing::kCreate).value();
  }

  void SetVerdict(v1::Check::Verdict verdict) {
    scripted_.result.set_verdict(verdict);
    scripted_.check.emplace().set_verdict(verdict);
  }

  v1::CompileResult Compile(const std::string& submitter = "ann") {
    return compiles_.Compile(request_, submitter, [] { return false; }).value();
  }

  // Sends the request, and returns whether it was answered without compiling.
  bool IsHit(const std::string& submitter = "ann") {
    const int before = engine_calls_;
    const bool from_cache = Compile(submitter).entry() != 0;
    EXPECT_EQ(from_cache, engine_calls_ == before);
    return from_cache;
  }

  v1::CompileRequest request_;
  engine::Compiled scripted_;
  int engine_calls_ = 0;
  const Engine engine_{
      .compile = [this](const v1::CompileRequest&, engine::CheckSink&,
                        const std::atomic<bool>&) -> absl::StatusOr<engine::Compiled> {
        ++engine_calls_;
        return scripted_;
      }};
  const Config config_{};
  const Log log_{};
  const std::unique_ptr<Store> store_ = EmptyStore();
  Queue queue_{config_, log_};
  Dispatcher dispatcher_{*store_, queue_, config_};
  Compiles compiles_{engine_, *store_, queue_, dispatcher_, config_, log_, nullptr};
};

TEST_F(CompilesTest, ServesADeterministicResultWithItsCheck) {
  const int64_t check = Compile().check();
  EXPECT_EQ(store_->Get(check).value().verdict(), v1::Check::DETERMINISTIC);
  EXPECT_TRUE(IsHit());
  EXPECT_EQ(Compile().check(), check);
}

TEST_F(CompilesTest, StoresTheCheckButNoEntryForAnyOtherVerdict) {
  for (const auto verdict :
       {v1::Check::INCOMPLETE, v1::Check::NONDETERMINISTIC, v1::Check::ERROR}) {
    SetVerdict(verdict);
    EXPECT_EQ(store_->Get(Compile().check()).value().verdict(), verdict);
    EXPECT_FALSE(IsHit());
  }
}

TEST_F(CompilesTest, NeverServesAnUncacheableResult) {
  scripted_.result.set_uncacheable("it reads the clock");
  const v1::Check check = store_->Get(Compile().check()).value();
  ASSERT_EQ(check.notes_size(), 1);
  EXPECT_EQ(check.notes(0), "not cached: it reads the clock");
  EXPECT_FALSE(IsHit());
}

TEST_F(CompilesTest, DeterministicWithoutACheckIsAnError) {
  scripted_.check.reset();
  EXPECT_EQ(Compile().verdict(), v1::Check::ERROR);
  EXPECT_FALSE(IsHit());
}

TEST_F(CompilesTest, StoresNothingIfAnArtifactIsMissing) {
  *scripted_.result.add_artifacts() = Header("no such blob");
  EXPECT_TRUE(absl::IsAborted(compiles_.Compile(request_, "ann", [] { return false; }).status()));
  scripted_.result.clear_artifacts();
  EXPECT_FALSE(IsHit());
}

TEST_F(CompilesTest, TheKeyHoldsTheSubmitterTheCommandAndTheKeyedVariables) {
  request_.add_environment("A=1");
  request_.add_environment("B=2");
  Compile();
  request_.mutable_environment()->SwapElements(0, 1);
  request_.add_unkeyed_environment("MAKEFLAGS=-j2");
  EXPECT_TRUE(IsHit());
  EXPECT_FALSE(IsHit("bob"));
  request_.add_environment("C=3");
  EXPECT_FALSE(IsHit());
  request_.add_command("-O2");
  EXPECT_FALSE(IsHit());
  request_.add_allow_gaps(v1::Gap::DAEMON);
  EXPECT_FALSE(IsHit());
}

TEST_F(CompilesTest, SkipsAnEntryThatAnInputContradictsOrTheClientRefused) {
  *scripted_.result.add_assumed() = *request_.add_inputs() = Header("old");
  Compile();
  *request_.mutable_inputs(0) = Header("new");
  *scripted_.result.mutable_assumed(0) = Header("new");
  EXPECT_FALSE(IsHit());
  *request_.mutable_inputs(0) = Header("old");
  EXPECT_TRUE(IsHit());
  request_.add_refused_entries(Compile().entry());
  EXPECT_FALSE(IsHit());
}

TEST_F(CompilesTest, AVerdictThatTheClientReportsMakesNoEntry) {
  v1::CompileRequest report = request_;
  report.set_skipped(true);
  report.mutable_done_here()->set_verdict(v1::Check::DETERMINISTIC);
  EXPECT_TRUE(compiles_.Compile(report, "ann", [] { return false; }).ok());
  EXPECT_EQ(engine_calls_, 0);
  EXPECT_FALSE(IsHit());
}

}  // namespace
}  // namespace lockstep::server
