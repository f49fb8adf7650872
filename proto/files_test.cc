#include "proto/files.h"

#include <filesystem>
#include <random>

#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/compile_command.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

v1::File Entry(const std::string& path, v1::File::Kind kind, const std::string& target = "") {
  v1::File file;
  file.set_path(path);
  file.set_kind(kind);
  file.set_target(target);
  return file;
}

class FilesTest : public testing::Test {
 protected:
  FilesTest() {
    RemoveTree(top_);
    fs::create_directories(top_);
  }

  static std::string RandomPath(std::mt19937& random, std::string path) {
    constexpr const char* kNames[] = {"a", "b", "c", "..", "..", "."};
    for (size_t names = 1 + random() % 3; names > 0; --names)
      (path += path.empty() ? "" : "/") += kNames[random() % 6];
    return path;
  }

  const std::string top_ = fs::canonical(testing::TempDir()) / "files";
};

TEST_F(FilesTest, NoAcceptedTreeLeadsOutOfItsRoot) {
  int links = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const std::string root = top_ + "/" + std::to_string(seed);
    TreeChecker checker(root);
    fs::path above = "/";
    for (const fs::path& name : fs::path(root).relative_path())
      ASSERT_TRUE(checker.Add(Entry(above /= name, v1::File::FOLDER)).ok());
    fs::create_directory(root);
    for (int i = 0; i < 40; ++i) {
      const bool is_link = random() % 2 == 0;
      const v1::File file =
          Entry(RandomPath(random, root), is_link ? v1::File::LINK : v1::File::FOLDER,
                is_link ? RandomPath(random, random() % 4 == 0 ? root : "") : "");
      if (!checker.Add(file).ok()) continue;
      links += is_link ? 1 : 0;
      is_link ? fs::create_symlink(file.target(), file.path())
              : void(fs::create_directory(file.path()));
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
      std::error_code dangles;
      const std::string real = fs::canonical(entry.path(), dangles);
      EXPECT_TRUE(dangles || IsWithin(real, root)) << entry.path() << " leads to " << real;
      // The kernel is the judge of Resolve too.
      if (!dangles) {
        EXPECT_EQ(Resolve(entry.path().string(), true, [](const v1::File&) {}).path(), real);
      }
    }
  }
  EXPECT_GT(links, 50);
  EXPECT_EQ(ListDirectory(top_).value().size(), 100);
}

TEST_F(FilesTest, RefusesPathsThatAreNotPlain) {
  for (const std::string& path : std::vector<std::string>{
           "", "a", "//a", "/a/", "/a/../b", "/./a", "/proc/1", "/dev", {"/a\0b", 4}})
    EXPECT_FALSE(TreeChecker("/").Add(Entry(path, v1::File::FOLDER)).ok()) << path;
}

TEST_F(FilesTest, AStatementHoldsUntilTheFileChanges) {
  const std::string path = top_ + "/file";
  const v1::File absent = Examine(path);
  ASSERT_TRUE(WriteFile(path, std::string(kChunkBytes + 1, 'a')).ok());
  EXPECT_FALSE(Holds(absent));
  v1::File file = Examine(path);
  ASSERT_TRUE(AddContent(file).ok());
  EXPECT_THAT(file.chunks(),
              testing::ElementsAre(BlobId(std::string(kChunkBytes, 'a')), BlobId("a")));
  EXPECT_TRUE(Holds(file));

  const auto time = fs::last_write_time(path);
  ASSERT_TRUE(WriteFile(path, std::string(kChunkBytes, 'a') + "b").ok());
  fs::last_write_time(path, time);
  EXPECT_FALSE(Holds(file)) << "with the same size and time";
}

TEST_F(FilesTest, ArtifactsLieWhereTheCommandSays) {
  fs::create_directories(top_ + "/build");
  fs::create_directories(top_ + "/out");
  ASSERT_TRUE(WriteFile(top_ + "/build/options", "-o \"../out/a.o\"\n").ok());
  v1::CompileRequest request;
  request.set_directory(top_ + "/build");
  for (const char* word :
       {"cc", "-c", "../a.c", "@options", "-Wp,-MD,../out/deps.d", "-MD", "../a.h"})
    request.add_command(word);
  for (const char* path : {"/build/any/thing", "/out/a.o", "/out/a.dwo", "/out/deps.d"})
    EXPECT_TRUE(CompileCommand(request).MayWrite(top_ + path)) << path;
  for (const char* path : {"/out/b.o", "/.bashrc", "/build/../x", "/build/.git/hooks/pre-commit",
                           "/builder", "/a.c", "/a.h"})
    EXPECT_FALSE(CompileCommand(request).MayWrite(top_ + path)) << path;
}

}  // namespace
}  // namespace lockstep
