#include "catalog/catalog.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Writes a probe into a new folder, and returns the folder.
std::string ProbeWith(const std::string& manifest) {
  static int count = 0;
  std::string folder = AbsolutePath(absl::StrCat("probe", count++), testing::TempDir());
  EXPECT_TRUE(MakeDirectories(folder).ok());
  EXPECT_TRUE(WriteFile(folder + "/probe.toml", manifest).ok());
  return folder;
}

std::string ErrorOf(const std::string& manifest) {
  return std::string(ReadManifest(ProbeWith(manifest)).status().message());
}

TEST(Catalog, TheBuiltInProbesLoadWithoutProblems) {
  EXPECT_THAT(LoadProbes("", "/"), IsEmpty());
  EXPECT_TRUE(AnyProbeListsPart(&Manifest::probed_caches, "/tree/.dacecache/a/src"));
  EXPECT_FALSE(AnyProbeListsPart(&Manifest::probed_caches, "/tree/my.dacecache/a"));
}

TEST(Catalog, AProbeOnThePathReplacesTheBuiltInOneOfItsName) {
  const std::string folder = ProbeWith("api = 1\nname = 'mlir'\n");
  EXPECT_THAT(LoadProbes(folder, "/"), IsEmpty());
  EXPECT_EQ(std::ranges::count(Probes(), "mlir", &Manifest::name), 1);
  EXPECT_EQ(std::ranges::count(Probes(), folder, &Manifest::folder), 1);
}

TEST(Catalog, ABrokenProbeIsAProblemOnlyForChecksThatNameIt) {
  const std::string folder = ProbeWith("api = 1\nprogram = 'x'\n");
  EXPECT_THAT(LoadProbes(folder, "/"), ElementsAre(HasSubstr("probe.toml:2: unknown key")));
  EXPECT_THAT(LoadProbes("", "/"), IsEmpty());
  EXPECT_THAT(LoadProbes("nowhere", "/"), ElementsAre("no probe.toml was found in /nowhere"));
}

TEST(CatalogDeathTest, ASealedCatalogReadsNothingNew) {
  const std::string folder = ProbeWith("api = 1\n");
  const auto load_sealed = [&] {
    SealProbes();
    const size_t problems = LoadProbes(folder, "/").size();
    _exit(problems == 1 && std::ranges::count(Probes(), folder, &Manifest::folder) == 0 ? 0 : 1);
  };
  EXPECT_EXIT(load_sealed(), testing::ExitedWithCode(0), "");
}

TEST(Manifest, EachMistakeIsNamed) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("it needs the line api = 1"));
  EXPECT_THAT(ErrorOf("api = 2\n[newer]\n"), HasSubstr("is written for api 2, and this Lockstep"));
  EXPECT_THAT(ErrorOf("api = 1\n[hook]\n"), HasSubstr(":2: write it as [[hook]]"));
  EXPECT_THAT(ErrorOf("api = 1\n[[hook]]\nimport = 'a'\nmodule = 'b'\n"),
              HasSubstr("b.py cannot be read"));
  EXPECT_THAT(ErrorOf("api = 1\n[[remedy]]\ncauses = ['clock']\n"),
              HasSubstr(":3: causes takes an array with some of pid, time"));
  EXPECT_THAT(ErrorOf("api = 1\n[[remedy]]\ncauses = ['time']\n"),
              HasSubstr("needs add, set or append"));
  EXPECT_THAT(ErrorOf("api = 1\n[[reducer]]\nfiles = ['*.x']\n"), HasSubstr("files and command"));
  EXPECT_THAT(ErrorOf("api = 1\n[init]\nsuite = 'a'\n"), HasSubstr("needs suite and command"));
  EXPECT_THAT(ErrorOf("api = 1\n[variables]\nset = ['A']\n"), HasSubstr("NAME=VALUE"));
  EXPECT_THAT(ErrorOf("api = 1\n[files]\nrandom_names = ['(']\n"), HasSubstr("one group"));
}

TEST(Manifest, AToolMayHaveATargetAndAVersion) {
  const Patterns tools = {"opt", "perl*"};
  for (const char* name : {"opt", "opt-22", "x86_64-linux-gnu-opt-12.2", "perl5.36"})
    EXPECT_TRUE(IsAnyTool(tools, name)) << name;
  for (const char* name : {"mlir-opt", "option", "adopt"})
    EXPECT_FALSE(IsAnyTool(tools, name)) << name;
}

}  // namespace
}  // namespace lockstep
