#include "sheaf/tensor/host.h"

#include <omp.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

namespace sheaf {
namespace {

/// The number at a place in a file, or 0 if there is none, as there is not in `max`.
double NumberIn(const std::string& path, int place = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int i = 0; i <= place; ++i) file >> number;
  return file ? number : 0;
}

/// Adds the positive amounts that `read(folder, is_version_2)` finds in the process's control
/// groups of one controller, and in those above them.
void AddGroupLimits(const std::string& root, const std::string& controller,
                    double (*read)(const std::string&, bool), std::vector<Limit>& limits) {
  const std::string mounts = root + "/sys/fs/cgroup/", listed = ',' + controller + ',';
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, kinds, group; std::getline(groups, id, ':') &&
                                     std::getline(groups, kinds, ':') &&
                                     std::getline(groups, group);) {
    if (!kinds.empty() && (',' + kinds + ',').find(listed) == std::string::npos) continue;
    const std::string mount = kinds.empty() ? mounts : mounts + controller;
    group += '/';
    for (size_t end = group.find('/'); end != std::string::npos; end = group.find('/', end + 1)) {
      const std::string folder = mount + group.substr(0, end + 1);
      // A container sees its group under another path, but with the same inode.
      struct stat facts = {};
      if (const double amount = read(folder, kinds.empty());
          amount > 0 && stat(folder.c_str(), &facts) == 0)
        limits.push_back({amount, controller + " group " + std::to_string(facts.st_ino)});
    }
  }
}

double QuotaIn(const std::string& folder, bool is_version_2) {
  const double period =
      is_version_2 ? NumberIn(folder + "cpu.max", 1) : NumberIn(folder + "cpu.cfs_period_us");
  if (period <= 0) return 0;
  return NumberIn(folder + (is_version_2 ? "cpu.max" : "cpu.cfs_quota_us")) / period;
}

double MemoryLimitIn(const std::string& folder, bool is_version_2) {
  return NumberIn(folder + (is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
}

}  // namespace

std::vector<Limit> CoreLimits(const std::string& root) {
  std::array<cpu_set_t, 8> mask = {};  // Linux has up to 8,192 processors.
  sched_getaffinity(0, sizeof mask, mask.data());
  const size_t name =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(mask.data()), sizeof mask});
  // OpenMP counts the mask as it was before OMP_PROC_BIND narrowed this thread's.
  std::vector<Limit> limits = {
      {static_cast<double>(omp_get_num_procs()), "mask " + std::to_string(name)}};
  AddGroupLimits(root, "cpu", QuotaIn, limits);
  return limits;
}

std::vector<Limit> MemoryLimits(const std::string& root) {
  std::vector<Limit> limits = {
      {static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)), "memory"}};
  AddGroupLimits(root, "memory", MemoryLimitIn, limits);
  return limits;
}

Launcher FindLauncher() {
  // Slurm also counts tasks that are meant to run apart, which have no rank.
  const bool has_rank = std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", has_rank ? "SLURM_STEP_NUM_TASKS" : ""}) {
    if (const char* const count = std::getenv(name))
      return {static_cast<int>(std::strtol(count, nullptr, 10)), name};
  }
  return {has_rank ? 0 : 1, ""};
}

}  // namespace sheaf
