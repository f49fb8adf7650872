#include "compiler_core/trace/content_digest.h"

#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <string>
#include <thread>

#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

constexpr TemporaryNames kNames = {"/tmp", "/tmp/tree", "tmpxft_?????????????????"};

ContentDigest DigestAsFile(std::string_view content) {
  const int file = memfd_create("content", 0);
  EXPECT_EQ(write(file, content.data(), content.size()), std::ssize(content));
  ContentDigest digest;
  EXPECT_TRUE(DigestFile(file, kNames, &digest));
  close(file);
  return digest;
}

// Lines of filler, with a temporary file's path in each from `first_name` on.
std::string Listing(unsigned seed, size_t size, size_t first_name, const std::string& name) {
  std::mt19937 random(seed);
  std::string text;
  for (size_t filler = 0; filler < size;) {
    const size_t length = random() % 40;
    text.append(length, 'x');
    filler += length;
    if (filler >= first_name) text += " /tmp/" + name;
    text += '\n';
  }
  return text;
}

TEST(DigestFile, AgreesWithTheDigestOfItsContent) {
  for (const size_t size : {0, 100, 5'000, 900'000}) {
    for (const size_t first_name : {size_t{0}, size / 2, 2 * size}) {
      const std::string text = Listing(size + first_name, size, first_name, "cc8fK2.s");
      const ContentDigest read = DigestAsFile(text);
      const ContentDigest whole = DigestContent(text, kNames);
      EXPECT_TRUE(read.SameBytes(whole));
      EXPECT_EQ(read.masked, whole.masked);
      EXPECT_EQ(read.size, text.size());
    }
  }
}

TEST(DigestFile, MasksNamesOfAnyLengthWhereverTheyLie) {
  const ContentDigest first = DigestAsFile(Listing(1, 900'000, 400'000, "a.s"));
  const ContentDigest second = DigestAsFile(Listing(1, 900'000, 400'000, "a-longer-name.s"));
  EXPECT_FALSE(first.SameBytes(second));
  EXPECT_EQ(first.masked, second.masked);
  EXPECT_NE(first.masked, DigestAsFile("y" + Listing(1, 900'000, 400'000, "a.s")).masked);
}

TEST(DigestFile, OutlivesAFileThatShrinks) {
  constexpr off_t kSize = 4 << 20;
  const int file = memfd_create("content", 0);
  std::jthread shrinker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_EQ(ftruncate(file, kSize) + ftruncate(file, 1), 0);
  });
  for (int i = 0; i < 2000; ++i) {
    ContentDigest digest;
    ASSERT_TRUE(DigestFile(file, kNames, &digest));
    ASSERT_LE(digest.size, kSize);
  }
}

}  // namespace
}  // namespace lockstep::engine
