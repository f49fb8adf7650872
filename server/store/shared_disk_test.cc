#include "server/store/shared_disk.h"

#include "base/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::server {
namespace {

using Locks = Disk::Locks;

constexpr std::string_view kMounts = R"(22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
30 22 0:40 / /home rw shared:9 - nfs4 files:/home rw,vers=4.2,hard,local_lock=none,addr=10.0.0.1
31 30 0:41 / /home/old\040one rw - nfs files:/old rw,vers=3,nolock,local_lock=all
32 22 0:42 / /scratch rw - lustre 10.0.0.2@o2ib:/scratch rw,flock,lazystatfs
33 22 0:43 / /scratch2 rw - lustre 10.0.0.2@o2ib:/scratch2 rw,localflock
34 22 0:44 / /scratch3 rw - lustre 10.0.0.2@o2ib:/scratch3 rw,noflock
35 32 0:45 / /scratch/local rw - tmpfs none rw
cut short - )";

TEST(SharedDiskTest, KnowsHowFarLocksReach) {
  for (const auto& [path, locks] : {std::pair("/homes/db", Locks::kLocalDisk),
                                    {"/home/a/db", Locks::kAllHosts},
                                    {"/home/old one/db", Locks::kEachHostAlone},
                                    {"/scratch/db", Locks::kAllHosts},
                                    {"/scratch2/db", Locks::kEachHostAlone},
                                    {"/scratch3/db", Locks::kNone},
                                    {"/scratch/local/db", Locks::kLocalDisk}})
    EXPECT_EQ(DiskAt(path, kMounts).locks, locks) << path;
}

TEST(SharedDiskTest, KeepsOtherHostsOutWhereLocksDoNot) {
  const std::string database = testing::TempDir() + "shared.db";
  RemoveTree(database + "-host");
  const Disk disk{"nfs", Locks::kEachHostAlone};
  EXPECT_TRUE(ClaimForHost(database, disk, "login1").ok());
  EXPECT_TRUE(ClaimForHost(database, disk, "login1").ok());
  EXPECT_THAT(ClaimForHost(database, disk, "login2").message(),
              testing::HasSubstr("belongs to login1"));
  EXPECT_TRUE(ClaimForHost(database, {"nfs4", Locks::kAllHosts}, "login2").ok());
  EXPECT_THAT(ClaimForHost(database, {"lustre", Locks::kNone}, "login1").message(),
              testing::HasSubstr("no locks"));
}

}  // namespace
}  // namespace lockstep::server
