#include "server/store/store.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "gmock/gmock.h"
#include "google/protobuf/util/message_differencer.h"
#include "gtest/gtest.h"
#include "server/store/recording.h"
#include "server/store/schema.h"

namespace lockstep::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::util::MessageDifferencer;
using testing::ElementsAre;
using testing::HasSubstr;

std::string RandomBytes(size_t size, std::mt19937_64& random) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Works by reflection, so fields that are added to the proto are covered at once.
void FillRandomly(google::protobuf::Message& message, std::mt19937_64& random) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    const bool many = field->is_repeated();
    for (uint64_t count = random() % (many && !field->is_map() ? 4 : 2); count > 0; --count) {
#define PUT(Type, value) \
  many ? fields.Add##Type(&message, field, value) : fields.Set##Type(&message, field, value)
      switch (field->cpp_type()) {
        case FieldDescriptor::CPPTYPE_INT32:
          PUT(Int32, static_cast<int32_t>(random()));
          break;
        case FieldDescriptor::CPPTYPE_INT64:
          PUT(Int64, static_cast<int64_t>(random()));
          break;
        case FieldDescriptor::CPPTYPE_UINT32:
          PUT(UInt32, random());
          break;
        case FieldDescriptor::CPPTYPE_UINT64:
          PUT(UInt64, random());
          break;
        case FieldDescriptor::CPPTYPE_DOUBLE:
          PUT(Double, static_cast<double>(random()) / 7);
          break;
        case FieldDescriptor::CPPTYPE_FLOAT:
          PUT(Float, static_cast<float>(random()) / 7);
          break;
        case FieldDescriptor::CPPTYPE_BOOL:
          PUT(Bool, true);
          break;
        case FieldDescriptor::CPPTYPE_ENUM:
          PUT(EnumValue, static_cast<int>(random() % 20));
          break;
        case FieldDescriptor::CPPTYPE_STRING:
          PUT(String, absl::StrCat("é'", std::string(1, '\0'), random()));
          break;
        case FieldDescriptor::CPPTYPE_MESSAGE:
          FillRandomly(
              *(many ? fields.AddMessage(&message, field) : fields.MutableMessage(&message, field)),
              random);
          break;
      }
#undef PUT
    }
  }
  if (message.GetDescriptor()->map_key() == nullptr) {
    fields.MutableUnknownFields(&message)->AddVarint(9999, random());
  }
}

class StoreTest : public testing::Test {
 protected:
  StoreTest() { RemoveTree(folder_); }

  absl::StatusOr<std::unique_ptr<Store>> Open() {
    return Store::Open(path_, Store::IfMissing::kCreate);
  }

  static std::unique_ptr<Recording> Begin(Store& store) {
    return Recording::Begin(store, {}).value();
  }

  static v1::Check Result(const Recording& recording, v1::Check::Verdict verdict) {
    v1::Check check;
    check.set_id(recording.id());
    check.set_verdict(verdict);
    return check;
  }

  static absl::StatusOr<std::string> ReadBlob(Store& store, std::string_view id) {
    std::string content;
    absl::Status status = store.ReadBlob(id, [&](const std::string& chunk) {
      content += chunk;
      return true;
    });
    if (!status.ok()) return status;
    return content;
  }

  std::unique_ptr<Database> Sql() { return Database::Open(path_, /*writable=*/true).value(); }

  void ExpectRefusedUnchanged(std::string_view reason) {
    const std::string before = ReadFile(path_).value();
    EXPECT_THAT(Open().status().message(), HasSubstr(reason));
    EXPECT_EQ(ReadFile(path_).value(), before);
  }

  const std::string folder_ = testing::TempDir() + "store";
  const std::string path_ = folder_ + "/state/lockstep.db";
  std::mt19937_64 random_{1};
};

TEST_F(StoreTest, AnyCheckReadsBackExactly) {
  const auto store = Open().value();
  for (int i = 0; i < 30; ++i) {
    const auto recording = Begin(*store);
    v1::Check check;
    for (const bool finished : {false, true}) {
      check.Clear();
      FillRandomly(check, random_);
      check.set_id(recording->id());
      ASSERT_EQ(recording->Save(check, finished), absl::OkStatus());
    }
    EXPECT_TRUE(MessageDifferencer::Equals(Open().value()->Get(check.id()).value(), check));
    EXPECT_EQ(Sql()->Integer("SELECT count(*) FROM runs WHERE check_id = ?", {check.id()}).value(),
              check.runs_size() + check.experiments_size());
    EXPECT_EQ(
        Sql()->Integer("SELECT count(*) FROM findings WHERE check_id = ?", {check.id()}).value(),
        check.findings_size());
  }
}

TEST_F(StoreTest, IsPrivate) {
  ASSERT_TRUE(Open().ok());
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path_).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(std::filesystem::status(folder_ + "/state").permissions(), perms::owner_all);
}

TEST_F(StoreTest, ReadingCreatesNothing) {
  const auto store = Store::Open(path_, Store::IfMissing::kReadAsEmpty).value();
  EXPECT_TRUE(absl::IsNotFound(store->Get(0).status()));
  EXPECT_FALSE(Recording::Begin(*store, {}).ok());
  EXPECT_FALSE(std::filesystem::exists(folder_));
}

TEST_F(StoreTest, BlobsOfAnySizeReadBackAndAreStoredOnce) {
  const auto store = Open().value();
  for (const size_t size : {size_t{0}, size_t{1}, kBlobChunkSize - 1, kBlobChunkSize,
                            kBlobChunkSize + 1, 17 * kBlobChunkSize}) {
    const std::string content = RandomBytes(size, random_);
    for (int copy = 0; copy < 2; ++copy) {
      const auto recording = Begin(*store);
      std::jthread rival([&] { EXPECT_TRUE(recording->Keep(content).ok()); });
      const std::string id = recording->Keep(content).value();
      rival.join();
      ASSERT_TRUE(recording->Save(Result(*recording, v1::Check::ERROR), true).ok());
      EXPECT_TRUE(ReadBlob(*store, id).value() == content) << size;
    }
  }
  EXPECT_EQ(Sql()->Integer("SELECT count(*) FROM blobs").value(), 6);
  EXPECT_EQ(Sql()->Integer("SELECT count(*) FROM blob_chunks").value(), 0 + 1 + 1 + 1 + 2 + 17);
}

TEST_F(StoreTest, BlobsAreNamedBySha256AndCompressed) {
  const auto store = Open().value();
  const auto recording = Begin(*store);
  EXPECT_EQ(recording->Keep("abc").value(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  ASSERT_TRUE(recording->Keep(std::string(8 << 20, 'x')).ok());
  ASSERT_TRUE(recording->Save(Result(*recording, v1::Check::ERROR), true).ok());
  EXPECT_LT(std::filesystem::file_size(path_), 1 << 18);
}

TEST_F(StoreTest, DamageIsAnErrorAndNotWrongData) {
  const auto store = Open().value();
  const auto recording = Begin(*store);
  const std::string id = recording->Keep("some content").value();
  ASSERT_TRUE(recording->Save(Result(*recording, v1::Check::ERROR), true).ok());
  ASSERT_TRUE(
      Sql()
          ->Script("UPDATE blob_chunks SET data = CAST(replace(data, 'some', 'SOME') AS BLOB);"
                   "UPDATE checks SET body = x'00'")
          .ok());
  EXPECT_TRUE(absl::IsDataLoss(ReadBlob(*store, id).status()));
  EXPECT_TRUE(absl::IsDataLoss(store->Get(1).status()));
  EXPECT_TRUE(absl::IsNotFound(ReadBlob(*store, "0123").status()));
}

TEST_F(StoreTest, AnUnfinishedCheckNeverPasses) {
  const auto writer = Open().value();
  const auto reader = Open().value();
  const auto verdicts = [&] {
    std::vector<v1::Check::Verdict> seen;
    const auto checks = reader->List({}, 0, 10).value();
    for (const v1::Check& check : checks) seen.insert(seen.begin(), check.verdict());
    return seen;
  };
  {
    const auto undecided = Begin(*writer);
    const auto passing = Begin(*writer);
    const auto failing = Begin(*writer);
    ASSERT_TRUE(passing->Save(Result(*passing, v1::Check::DETERMINISTIC), false).ok());
    ASSERT_TRUE(failing->Save(Result(*failing, v1::Check::NONDETERMINISTIC), false).ok());
    EXPECT_THAT(verdicts(),
                ElementsAre(v1::Check::VERDICT_UNSPECIFIED, v1::Check::VERDICT_UNSPECIFIED,
                            v1::Check::NONDETERMINISTIC));
    EXPECT_EQ(writer->Get(1).value().verdict(), v1::Check::VERDICT_UNSPECIFIED);
  }
  EXPECT_THAT(verdicts(),
              ElementsAre(v1::Check::ERROR, v1::Check::ERROR, v1::Check::NONDETERMINISTIC));
  EXPECT_THAT(reader->Get(3).value().notes(), ElementsAre(HasSubstr("ended before")));
}

TEST_F(StoreTest, NothingIsSavedAfterALostBlob) {
  const auto store = Open().value();
  const auto recording = Begin(*store);
  const std::string content = RandomBytes(17 * kBlobChunkSize, random_);
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit tight = {.rlim_cur = 1 << 20, .rlim_max = original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const absl::Status kept = recording->Keep(content).status();
  setrlimit(RLIMIT_FSIZE, &original);

  EXPECT_THAT(kept.message(), HasSubstr(path_));
  EXPECT_EQ(recording->Save(Result(*recording, v1::Check::DETERMINISTIC), true), kept);
  EXPECT_TRUE(recording->SaveFailure(Result(*recording, v1::Check::ERROR)).ok());
  EXPECT_EQ(store->Get(1).value().verdict(), v1::Check::ERROR);
}

TEST_F(StoreTest, RefusesFilesThatAreNotItsOwn) {
  ASSERT_TRUE(Open().ok());
  ASSERT_TRUE(Sql()->Script("PRAGMA user_version = 99").ok());
  ExpectRefusedUnchanged("newer Lockstep (schema version 99");
  ASSERT_TRUE(Sql()->Script("PRAGMA user_version = 1; PRAGMA application_id = 0").ok());
  ExpectRefusedUnchanged("belongs to another program");
  for (const size_t size : {1, 99, 5000}) {
    ASSERT_TRUE(WriteFile(path_, std::string(size, 'x')).ok());
    ExpectRefusedUnchanged("not an SQLite file");
  }
}

TEST_F(StoreTest, StopsWritingOnceANewerVersionHasMigrated) {
  const auto store = Open().value();
  ASSERT_TRUE(Sql()->Script("PRAGMA user_version = 99").ok());
  EXPECT_THAT(Recording::Begin(*store, {}).status().message(), HasSubstr("newer Lockstep"));
}

TEST_F(StoreTest, AReadOnlyFileCanStillBeRead) {
  Begin(*Open().value());
  chmod(path_.c_str(), 0400);
  const auto store = Open().value();
  EXPECT_EQ(store->Get(0).value().id(), 1);
  EXPECT_THAT(Recording::Begin(*store, {}).status().message(), HasSubstr("is read-only"));
}

TEST(MigrateTest, AppliesWhatIsMissingInOrderOrNothing) {
  const std::string_view scripts[] = {
      "CREATE TABLE t (n); INSERT INTO t VALUES (1)",
      "UPDATE t SET n = n + 2",
      "UPDATE t SET n = n * 10",
      "UPDATE t SET n = 0; not SQL",
  };
  const auto database = Database::OpenInMemory().value();
  const auto migrate = [&](size_t version) {
    return Migrate(*database, Migrations(scripts).first(version)).ok();
  };
  const auto state = [&] {
    return std::pair(database->Integer("PRAGMA user_version").value(),
                     database->Integer("SELECT n FROM t").value());
  };
  ASSERT_TRUE(migrate(1));
  EXPECT_FALSE(migrate(4));
  EXPECT_THAT(state(), testing::Pair(1, 1));
  EXPECT_TRUE(migrate(3));
  EXPECT_TRUE(migrate(3));
  EXPECT_FALSE(migrate(2));
  EXPECT_THAT(state(), testing::Pair(3, 30));
  EXPECT_EQ(database->Integer("PRAGMA application_id").value(), kApplicationId);
}

}  // namespace
}  // namespace lockstep::server
