#include "ixform/storage/base/cores.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"
#include "ixform/transform/index.h"

namespace ixform::internal {
namespace {

// "No limit" is written as "max" in version 2 of cgroups, and as -1 in version 1.
std::optional<int> QuotaOfGroup(const std::string& folder) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  constexpr Index kMostCores = 1 << 20;
  return static_cast<int>(std::min((quota - 1) / period + 1, kMostCores));
}

}  // namespace

std::optional<int> CoreQuota(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "number:controllers:path", where version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    const std::string mount = root + (fields[1].empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount, where the longer paths lead nowhere.
    for (std::string path = fields[2] + "/"; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      if (const std::optional<int> quota = QuotaOfGroup(mount + path))
        least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

}  // namespace ixform::internal
