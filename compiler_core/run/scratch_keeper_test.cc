// Tests the keeper with a runner that writes real files but starts no process.

#include "compiler_core/run/scratch_keeper.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep::engine {
namespace {

constexpr size_t kSize = 64 << 10;

class ScratchKeeperTest : public testing::Test, public Runner {
 protected:
  // Each run writes "out", with the content and the mode that the test's functions give.
  absl::StatusOr<std::vector<lockstep::engine::Run>> RunAll(
      std::span<const RunRequest> requests) override {
    std::vector<lockstep::engine::Run> runs;
    for (size_t i = 0; i < requests.size(); ++i, ++count_) {
      auto run = std::make_shared<RunRecord>();
      run->folder = absl::StrCat(top_, "/", count_);
      const std::string location = run->folder + "/tree/out";
      EXPECT_TRUE(MakeDirectories(run->folder + "/tree").ok());
      EXPECT_TRUE(WriteFile(location, ContentOf(count_)).ok());
      chmod(location.c_str(), mode_(count_));
      run->files["out"] = {location, DigestContent(ContentOf(count_))};
      runs.push_back(run);
    }
    most_copies_ = std::max(most_copies_, Copies());
    return runs;
  }
  int width() const override { return 2; }

  std::string ContentOf(int index) const {
    return absl::StrCat(version_(index), std::string(kSize, 'x'));
  }

  size_t Copies() const {
    std::set<ino_t> inodes;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(top_)) {
      struct stat info{};
      if (stat(entry.path().c_str(), &info) == 0 && S_ISREG(info.st_mode))
        inodes.insert(info.st_ino);
    }
    return inodes.size();
  }

  std::vector<lockstep::engine::Run> Make(size_t count, const Job& job = {}) {
    return keeper_.RunAll(std::vector<RunRequest>(count, {std::make_shared<Job>(job)})).value();
  }

  static std::string Read(const lockstep::engine::Run& run) {
    return ReadContent(run->files.at("out")).value_or("dropped");
  }

  const std::string top_ = absl::StrCat(
      testing::TempDir(), "/", testing::UnitTest::GetInstance()->current_test_info()->name());
  std::function<int(int)> version_ = [](int index) { return index; };
  std::function<unsigned(int)> mode_ = [](int /*index*/) { return 0644; };
  int count_ = 0;
  size_t most_copies_ = 0;
  ScratchKeeper keeper_{
      *this,
      [](const RunRecord& run) {
        return std::map<std::string, uint64_t>{{"out", run.files.at("out").digest.low}};
      },
      kSize / 2};
};

TEST_F(ScratchKeeperTest, EqualFilesAreKeptOnceAndStayReadable) {
  version_ = [](int /*index*/) { return 0; };
  const std::vector<lockstep::engine::Run> runs = Make(50);
  for (const lockstep::engine::Run& run : runs) EXPECT_TRUE(Read(run) == ContentOf(0));
  EXPECT_EQ(Copies(), 1);
  EXPECT_LE(most_copies_, 4);
}

TEST_F(ScratchKeeperTest, OfFilesThatAllDifferTheWitnessesAndTheLastTwoStay) {
  const std::vector<lockstep::engine::Run> runs = Make(50);
  EXPECT_LE(most_copies_, 4);
  for (const int index : {0, 1, 48, 49}) EXPECT_TRUE(Read(runs[index]) == ContentOf(index));
}

TEST_F(ScratchKeeperTest, ALateWitnessStays) {
  version_ = [](int index) { return index < 9 ? 0 : index; };
  EXPECT_TRUE(Read(Make(50)[9]) == ContentOf(9));
}

TEST_F(ScratchKeeperTest, AJobsInputStays) {
  const std::vector<lockstep::engine::Run> runs = Make(4);
  const auto later = Make(20, {.inputs = {{"in", runs[3]->files.at("out").location}}});
  EXPECT_EQ(Read(runs[2]), "dropped");
  EXPECT_TRUE(Read(runs[3]) == ContentOf(3));
}

TEST_F(ScratchKeeperTest, RunsThatAreGoneMakeWayForNewWitnesses) {
  for (int trial = 0; trial < 10; ++trial) Make(2);
  const std::vector<lockstep::engine::Run> runs = Make(10);
  EXPECT_TRUE(Read(runs[0]) == ContentOf(20));
  EXPECT_TRUE(Read(runs[1]) == ContentOf(21));
}

TEST_F(ScratchKeeperTest, FilesWithOtherPermissionsAreNotShared) {
  version_ = [](int /*index*/) { return 0; };
  mode_ = [](int index) { return index == 0 ? 0644 : 0664; };
  const std::vector<lockstep::engine::Run> runs = Make(2);
  EXPECT_EQ(std::filesystem::status(runs[1]->files.at("out").location).permissions(),
            std::filesystem::perms{0664});
}

}  // namespace
}  // namespace lockstep::engine
