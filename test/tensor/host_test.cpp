#include "support/testing.h"

namespace sheaf::test {
namespace {

class Host : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
    root.Write(path, text);
  }

  /// The first limit is the machine's own.
  std::vector<double> OfGroups(std::vector<Limit> (*read)(const std::string&)) {
    std::vector<double> amounts;
    for (const Limit& limit : read(root / "")) amounts.push_back(limit.amount);
    EXPECT_GE(amounts.at(0), 1);
    return {amounts.begin() + 1, amounts.end()};
  }

  TemporaryFolder root;
};

TEST_F(Host, HasTheLimitsOfEachGroupAboveTheProcess) {
  using testing::ElementsAre;
  EXPECT_THAT(OfGroups(CoreLimits), ElementsAre());
  Write("proc/self/cgroup", "0::/job/task\n");
  Write("sys/fs/cgroup/job/task/memory.max", "max\n");
  Write("sys/fs/cgroup/job/memory.max", "7000\n");
  Write("sys/fs/cgroup/memory.max", "9000\n");
  Write("sys/fs/cgroup/job/task/cpu.max", "75000 50000\n");
  Write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  Write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_THAT(OfGroups(MemoryLimits), ElementsAre(9000, 7000));
  EXPECT_THAT(OfGroups(CoreLimits), ElementsAre(4, 1.5));

  Write("proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/job\n4:memory:/unseen/container\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
  for (const auto& [group, quota] : {std::pair("", "-1"), {"job/", "200000"}, {"other/", "1000"}}) {
    Write(std::string("sys/fs/cgroup/cpu/") + group + "cpu.cfs_quota_us", quota);
    Write(std::string("sys/fs/cgroup/cpu/") + group + "cpu.cfs_period_us", "100000");
  }
  EXPECT_THAT(OfGroups(MemoryLimits), ElementsAre(8000));
  EXPECT_THAT(OfGroups(CoreLimits), ElementsAre(2));
}

TEST_F(Host, GivesTasksThePoolOfTheirJobAndOneOfTheirOwn) {
  for (const std::string group : {"job", "job/0", "job/1"})
    Write("sys/fs/cgroup/" + group + "/memory.max", "7000\n");
  Write("proc/self/cgroup", "0::/job/0\n");
  const std::vector<Limit> first = MemoryLimits(root / "");
  Write("proc/self/cgroup", "0::/job/1\n");
  const std::vector<Limit> second = MemoryLimits(root / "");
  EXPECT_EQ(first.at(1).pool, second.at(1).pool);
  EXPECT_NE(first.at(2).pool, second.at(2).pool);
}

}  // namespace
}  // namespace sheaf::test
