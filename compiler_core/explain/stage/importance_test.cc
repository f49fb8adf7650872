#include "compiler_core/explain/stage/importance.h"

#include <gtest/gtest.h>

#include "base/files.h"

namespace lockstep::engine::explain {
namespace {

TEST(Importance, ANameTellsArtifactsFromByproducts) {
  for (const char* name : {"a.o", "lib/libz.so.1.3", "gen/stamp.h", "logs/log.c", "k.cubin"})
    EXPECT_EQ(ImportanceOf(name), Importance::kArtifact) << name;
  for (const char* name : {"a.o.d", "stamp-h1", "x/.dirstamp", "step3.done", "log3.txt", "a.Po"})
    EXPECT_EQ(ImportanceOf(name), Importance::kByproduct) << name;
  for (const char* name : {"catalog", "deps/table.json", "out"})
    EXPECT_EQ(ImportanceOf(name), Importance::kOther) << name;
}

TEST(Importance, CompiledCodeIsAnArtifactUnderAnyName) {
  const Output output{{.location = testing::TempDir() + "/code"}};
  ASSERT_TRUE(WriteFile(output.file.location, "\177ELF").ok());
  EXPECT_EQ(ImportanceOf("stamp", output, RunTrace()), Importance::kArtifact);
  ASSERT_TRUE(WriteFile(output.file.location, "12:00").ok());
  EXPECT_EQ(ImportanceOf("stamp", output, RunTrace()), Importance::kByproduct);
}

}  // namespace
}  // namespace lockstep::engine::explain
