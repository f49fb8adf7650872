#include "cli/cli.h"

#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <optional>
#include <sstream>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/server.h"

namespace lockstep::cli {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class CliTest : public testing::Test {
 protected:
  CliTest() {
    RemoveTree(folder_);
    std::filesystem::create_directories(folder_ + "/sub");
    std::filesystem::current_path(folder_);
    result_.set_verdict(v1::Check::DETERMINISTIC);
  }

  // Words are separated by single spaces.
  int Run(std::string_view line) {
    std::ostringstream out;
    std::ostringstream err;
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    const int code = RunCommandLine(
        words, {out, err, engine_, std::filesystem::current_path(), environment_, 027});
    out_ = out.str();
    err_ = err.str();
    return code;
  }

  void ExpectRefusal(std::string_view line, std::string_view message) {
    request_.reset();
    EXPECT_EQ(Run(line), 2) << line;
    EXPECT_THAT(err_, AllOf(StartsWith("lockstep: "), HasSubstr(message))) << line;
    EXPECT_EQ(out_, "") << line;
    EXPECT_FALSE(request_.has_value()) << line;
  }

  const std::string folder_ = std::filesystem::canonical(testing::TempDir()) / "cli";
  const std::string database_ = folder_ + "/.local/state/lockstep/lockstep.db";
  std::vector<std::string> environment_ = {"HOME=" + folder_, "TOKEN=hunter2", "PWD=" + folder_};
  std::string out_;
  std::string err_;

  std::optional<v1::CheckRequest> request_;
  v1::Check result_;
  std::function<void(const std::atomic<bool>&)> meanwhile_ = [](const std::atomic<bool>&) {};
  const server::Engine engine_ = {[](const v1::CheckRequest& request) {
                                    return request.vary() == "nonsense"
                                               ? absl::InvalidArgumentError("unknown dimension")
                                               : absl::OkStatus();
                                  },
                                  [this](const v1::CheckRequest& request, engine::CheckSink&,
                                         const std::atomic<bool>& cancelled) {
                                    request_ = request;
                                    meanwhile_(cancelled);
                                    return result_;
                                  }};
};

TEST_F(CliTest, FlagsReachTheEngine) {
  ASSERT_EQ(
      Run("check --runs 3 --vary -time --leave=pid --seed 0 --jobs 2 --timeout 1.5 --output - "
          "--output [ab] --output {a,b}.o --ignore *.log --root sub/.. --trace full "
          "--no-explain --strict -- cc --help -- \xff"),
      0)
      << err_;
  EXPECT_THAT(request_->command(), ElementsAre("cc", "--help", "--", "\xff"));
  EXPECT_EQ(request_->runs(), 3);
  EXPECT_EQ(request_->vary(), "-time");
  EXPECT_EQ(request_->leave(), "pid");
  EXPECT_TRUE(request_->has_seed());
  EXPECT_EQ(request_->jobs(), 2);
  EXPECT_EQ(request_->timeout_ms(), 1500);
  EXPECT_THAT(request_->outputs(), ElementsAre("-", "[ab]", "{a,b}.o"));
  EXPECT_THAT(request_->ignores(), ElementsAre("*.log"));
  EXPECT_EQ(request_->root(), folder_);
  EXPECT_EQ(request_->directory(), folder_);
  EXPECT_TRUE(request_->full_trace() && request_->no_explain() && request_->strict());
  EXPECT_EQ(request_->umask(), 027);
  EXPECT_THAT(request_->environment(), testing::ElementsAreArray(environment_));
  EXPECT_THAT(ReadFile(database_).value(), Not(HasSubstr("hunter2")));
}

TEST_F(CliTest, FlagsOverrideASuite) {
  ASSERT_TRUE(WriteFile("lockstep.toml",
                        "[suite.a]\ncommand = ['make']\nruns = 5\njobs = 3\noutput = ['x', 'y']\n"
                        "junit = 'a.xml'")
                  .ok());
  environment_.back() += "/sub";
  std::filesystem::current_path("sub");
  ASSERT_EQ(Run("check --output z a --runs 2 --json a.json"), 0) << err_;
  EXPECT_EQ(request_->runs(), 2);
  EXPECT_EQ(request_->jobs(), 3);
  EXPECT_THAT(request_->outputs(), ElementsAre("z"));
  EXPECT_EQ(request_->directory(), folder_);
  EXPECT_THAT(request_->environment(), testing::Contains("PWD=" + folder_));
  EXPECT_TRUE(std::filesystem::exists("../a.xml") && std::filesystem::exists("a.json"));
}

TEST_F(CliTest, TheExitCodeFollowsTheVerdict) {
  const int codes[] = {2, 0, 1, 1, 2, 2, 3, 3};
  for (int verdict = 0; verdict <= v1::Check::Verdict_MAX; ++verdict) {
    result_.set_verdict(static_cast<v1::Check::Verdict>(verdict));
    EXPECT_EQ(Run("check -- cc"), codes[verdict]) << out_;
    EXPECT_EQ(Run("show last"), 0);
  }
  result_.set_verdict(static_cast<v1::Check::Verdict>(99));
  EXPECT_EQ(Run("check -- cc"), 2);
}

TEST_F(CliTest, AllowedGapsComeFromFlagsOrASuite) {
  ASSERT_EQ(Run("check --allow-gap Warm_Cache --allow-gap daemon,warm-cache -- cc"), 0) << err_;
  EXPECT_THAT(request_->allow_gaps(), ElementsAre(v1::Gap::WARM_CACHE, v1::Gap::DAEMON));
  ASSERT_TRUE(
      WriteFile("lockstep.toml", "[suite.a]\ncommand = ['make']\nallow-gap = 'NOT_REBUILT'").ok());
  ASSERT_EQ(Run("check a"), 0) << err_;
  EXPECT_THAT(request_->allow_gaps(), ElementsAre(v1::Gap::NOT_REBUILT));
  ExpectRefusal("check --allow-gap all -- cc", "--allow-gap takes one of not-rebuilt, warm-cache");
  ExpectRefusal("check --allow-gap kind-unspecified -- cc", "not 'kind-unspecified'");
}

TEST_F(CliTest, AnIncompleteCheckIsNoPassForAnyCommand) {
  result_.set_root(folder_);
  result_.mutable_request()->add_command("cc");
  result_.mutable_request()->set_directory(folder_);
  result_.mutable_request()->add_allow_gaps(v1::Gap::WARM_CACHE);
  for (int run = 0; run < 2; ++run) result_.add_runs()->add_outputs()->set_path("a.o");
  result_.set_verdict(v1::Check::NONDETERMINISTIC);
  result_.add_findings()->set_kind(v1::Finding::OUTPUT_DIFFERS);
  ASSERT_EQ(Run("check -- cc"), 1);

  result_.clear_findings();
  result_.set_verdict(v1::Check::INCOMPLETE);
  v1::Gap& gap = *result_.add_gaps();
  gap.set_kind(v1::Gap::DAEMON);
  gap.set_what("it talked to buildd");
  gap.set_hides_output(true);
  EXPECT_EQ(Run("replay 1 --verify-fix"), 1);
  EXPECT_THAT(out_, AllOf(StartsWith("NOT_FIXED"), HasSubstr("--allow-gap daemon")));
  EXPECT_EQ(Run("replay 1 --verify-fix --finding 1 --allow-gap failed-step"), 1);
  EXPECT_THAT(request_->allow_gaps(), ElementsAre(v1::Gap::WARM_CACHE, v1::Gap::FAILED_STEP));
  EXPECT_EQ(Run("check --bisect 1 -- cc"), 125);
  EXPECT_THAT(request_->allow_gaps(), ElementsAre(v1::Gap::WARM_CACHE));
  EXPECT_EQ(Run("compare 2 3"), 3);
  EXPECT_THAT(out_, AllOf(StartsWith("INCOMPLETE"), HasSubstr("it talked to buildd")));

  ASSERT_EQ(Run("export 2 a.zip"), 0) << err_;
  ASSERT_EQ(Run("import a.zip --db other.db"), 0) << err_;
  ASSERT_EQ(Run("list --verdict incomplete --json - --db other.db"), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr(R"("kind": "DAEMON")"), HasSubstr(R"("hides_output": true)")));
  EXPECT_EQ(Database::Open("other.db", /*writable=*/false)
                .value()
                ->Integer("SELECT count(*) FROM gap_history WHERE kind = 'DAEMON' AND hides_output")
                .value(),
            1);
}

TEST_F(CliTest, BadUsageIsExplained) {
  ExpectRefusal("chekc", "unknown command 'chekc'; did you mean 'check'?");
  ExpectRefusal("--db x list", "options follow the command's name");
  ExpectRefusal("check", "nothing to check");
  ExpectRefusal("check --", "nothing to check");
  ExpectRefusal("check --rusn 2 -- cc", "unknown option '--rusn'; did you mean '--runs'?");
  ExpectRefusal("check cc -c a.c", "unknown option '-c'; to check a command, put -- before it");
  ExpectRefusal("check make all", "unexpected argument 'all'; to check a command, put --");
  ExpectRefusal("check --output a.o b.o -- cc", "take one quoted glob each");
  ExpectRefusal("check --runs 1 -- cc", "--runs takes a whole number from 2 to 1000, not '1'");
  ExpectRefusal("check --runs 2 --runs 3 -- cc", "--runs can be given only once");
  ExpectRefusal("check --seed -1 -- cc", "--seed takes a whole number");
  ExpectRefusal("check --jobs 0 -- cc", "--jobs takes a whole number");
  ExpectRefusal("check --timeout inf -- cc", "--timeout takes a duration");
  ExpectRefusal("check --timeout 0 -- cc", "--timeout takes a duration");
  ExpectRefusal("check --trace all -- cc", "--trace takes auto or full");
  ExpectRefusal("check --vary \xff\x1b -- cc", "not '\\xff\\x1b'");
  ExpectRefusal("check --vary nonsense -- cc", "unknown dimension");
  ExpectRefusal("check --json --strict -- cc", "--json needs a value");
  ExpectRefusal("check --json -- cc", "--json needs a value");
  ExpectRefusal("check --strict=no -- cc", "--strict takes no value");
  ExpectRefusal("check --db a --server unix:b -- cc", "not both");
  ExpectRefusal("check --server unix:absent -- cc", "cannot reach the server at unix:absent");
  ExpectRefusal("list extra", "unexpected argument 'extra'");
  ExpectRefusal("show", "which check?");
  ExpectRefusal("show 0", "'0' is not a check's id");
  ExpectRefusal("show last", "there are no checks yet");
  ExpectRefusal("diff 7", "there is no check 7");
  ExpectRefusal("serve", "serve needs --listen");
  ExpectRefusal("serve --listen localhost:http", "write unix:PATH or HOST:PORT");
  ExpectRefusal("serve --listen socket", "write unix:PATH");
  ExpectRefusal("serve --listen unix:" + std::string(200, 'x'), "at most 107 bytes");
}

TEST_F(CliTest, EveryCommandHasHelp) {
  EXPECT_EQ(Run(""), 2);
  EXPECT_THAT(err_, StartsWith("Usage: lockstep"));
  for (const std::string command :
       {"", "check", "list", "show", "diff", "serve", "compile", "worker", "token create"}) {
    EXPECT_EQ(Run(command + " --help"), 0);
    EXPECT_THAT(out_, AllOf(StartsWith("Usage: lockstep " + command), HasSubstr("Examples:\n")));
  }
  EXPECT_EQ(Run("--version"), 0);
  EXPECT_THAT(out_, StartsWith("lockstep 0."));
}

TEST_F(CliTest, JsonHasDefaultsAndReadsBackTheSame) {
  auto& conditions = *result_.add_runs()->mutable_conditions();
  for (const char* name : {"time", "pid", "heap", "random", "threads"}) conditions[name] = 0;
  result_.add_findings();
  ASSERT_EQ(Run("check --json - -- cc"), 0);
  EXPECT_THAT(out_, AllOf(StartsWith("{\n \"id\": \"1\""), testing::EndsWith("}\n"),
                          HasSubstr("\"exit_code\": 0"), HasSubstr("\"confirmed\": false"),
                          HasSubstr("\"witnesses\": []"), HasSubstr("\"heap\": \"0\"")));
  EXPECT_THAT(err_, StartsWith("DETERMINISTIC"));
  const std::string json = out_;
  ASSERT_EQ(Run("show 1 --json /dev/stdout"), 0);
  EXPECT_EQ(out_, json);
  ASSERT_EQ(Run("list --json -"), 0);
  EXPECT_EQ(out_, "{\"checks\": [" + json.substr(0, json.size() - 1) + "]}\n");
}

TEST_F(CliTest, ARefusalReplacesAnEarlierReport) {
  for (const std::string mistake : {"--vary nonsense", "--runs 0", "--db sub", "--junit sub"}) {
    ASSERT_EQ(Run("check --json a.json -- cc"), 0);
    EXPECT_EQ(Run("check --json a.json " + mistake + " -- cc"), 2);
    EXPECT_THAT(ReadFile("a.json").value(), HasSubstr("\"verdict\": \"ERROR\"")) << mistake;
  }
}

TEST_F(CliTest, ABadReportPathIsRefusedBeforeRunning) {
  ExpectRefusal("check --json absent/a.json -- cc", "absent/a.json: No such file");
  ExpectRefusal("check --sarif sub -- cc", "it is a folder");
  ExpectRefusal("check --json a --junit ./a -- cc", "two reports cannot both go to");
  ExpectRefusal("check --db a.db --json sub/../a.db -- cc", "it is the database");
  ExpectRefusal("show 1 --stages --json -", "cannot both go to standard output");
}

TEST_F(CliTest, ReportsGoThroughLinksAndIntoPipes) {
  std::filesystem::create_symlink("sub/real.json", "link.json");
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  auto piped = std::async(std::launch::async, [] { return ReadFile("pipe").value(); });
  ASSERT_EQ(Run("check --json link.json --junit pipe -- cc"), 0);
  EXPECT_THAT(piped.get(), StartsWith("<?xml"));
  EXPECT_THAT(ReadFile("sub/real.json").value(), HasSubstr("DETERMINISTIC"));
  EXPECT_TRUE(std::filesystem::is_symlink("link.json"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("sub"), {}), 1);
}

TEST_F(CliTest, AReportThatIsLostIsAnError) {
  meanwhile_ = [](const std::atomic<bool>&) { RemoveTree("sub"); };
  EXPECT_EQ(Run("check --json sub/a.json -- cc"), 2);
  EXPECT_THAT(err_, HasSubstr("cannot write"));
}

TEST_F(CliTest, ASignalCancelsAndWaitsForTheEngine) {
  std::signal(SIGHUP, SIG_DFL);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    bool cleaned_up = false;
    meanwhile_ = [&](const std::atomic<bool>& cancelled) {
      raise(signal);
      while (!cancelled) absl::SleepFor(absl::Milliseconds(1));
      absl::SleepFor(absl::Milliseconds(50));
      cleaned_up = true;
    };
    EXPECT_EQ(Run("check -- cc"), 2);
    EXPECT_TRUE(cleaned_up);
    EXPECT_THAT(out_ + err_, HasSubstr("interrupted"));
    ASSERT_EQ(Run("show last"), 0);
    EXPECT_THAT(out_, StartsWith("ERROR"));
  }
}

TEST_F(CliTest, FlagsWinOverVariables) {
  environment_.push_back("XDG_STATE_HOME=" + folder_ + "/xdg");
  ASSERT_EQ(Run("check -- cc"), 0);
  EXPECT_TRUE(std::filesystem::exists("xdg/lockstep/lockstep.db"));
  environment_.emplace_back("LOCKSTEP_DB=variable.db");
  ASSERT_EQ(Run("check -- cc"), 0);
  EXPECT_TRUE(std::filesystem::exists("variable.db"));
  environment_.emplace_back("LOCKSTEP_SERVER=unix:absent");
  ExpectRefusal("list", "cannot reach the server");
  ASSERT_EQ(Run("check --db flag.db -- cc"), 0);
  EXPECT_TRUE(std::filesystem::exists("flag.db"));
}

TEST_F(CliTest, ALargeCheckTravelsThroughAnySocket) {
  const auto server =
      server::Server::Start(
          engine_, server::Store::Open(database_, server::Store::IfMissing::kCreate).value(),
          {.listen = {"unix:a%41?b#c"}, .tasks = 0}, Log(), {}, {})
          .value();
  EXPECT_TRUE(std::filesystem::is_socket("a%41?b#c"));
  result_.add_findings()->set_diff(std::string(5 << 20, 'x'));
  EXPECT_EQ(Run("check --db own.db --record-to unix:a%41?b#c -- cc"), 0) << err_;
  for (const std::string where : {"--server unix:a%41?b#c", "--db own.db"}) {
    EXPECT_EQ(Run("diff last " + where), 0) << err_;
    EXPECT_GT(out_.size(), 5 << 20);
  }
}

}  // namespace
}  // namespace lockstep::cli
