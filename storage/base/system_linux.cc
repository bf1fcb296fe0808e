#if defined(__linux__) && !defined(IXFORM_POSIX_ONLY)

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/system.h"
#include "ixform/transform/index.h"

namespace ixform::internal {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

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

int StatAtServer(int descriptor, const char* path, int flags, struct stat& status) {
  struct statx found{};
  if (statx(descriptor, path, flags | AT_STATX_FORCE_SYNC,
            STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME, &found) != 0) {
    return -1;
  }
  status.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor);
  status.st_ino = found.stx_ino;
  status.st_size = static_cast<off_t>(found.stx_size);
  status.st_mtim = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec};
  status.st_ctim = {found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec};
  return 0;
}

}  // namespace

int CountAllowedCores() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0
             ? CPU_COUNT(&set)
             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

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

bool IsMainThread() { return syscall(SYS_gettid) == getpid(); }

std::string NameOfMachine() {
  std::error_code error;
  const std::string container = std::filesystem::read_symlink("/proc/self/ns/pid", error);
  const std::string boot = FirstLine("/proc/sys/kernel/random/boot_id");
  return error || boot.empty() ? "" : absl::StrCat(boot, " ", container);
}

ProcessState StateOfProcess(int id) {
  // The fields are counted from the end of the program's name, which may hold anything.
  constexpr size_t kState = 1;
  constexpr size_t kStartTime = 20;
  const std::string line = FirstLine(absl::StrCat("/proc/", id, "/stat"));
  const std::vector<std::string> fields = absl::StrSplit(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kStartTime) return {};
  return {fields[kState] == "Z", fields[kStartTime]};
}

// openat2 with RESOLVE_NO_SYMLINKS, spelled out because older systems' headers lack it.
int OpenWithoutLinks(const std::string& path, int flags) {
  constexpr long kOpenat2 = 437;
  constexpr uint64_t kNoLinks = 4;
  const uint64_t how[] = {static_cast<uint64_t>(flags), /*mode=*/0, kNoLinks};
  return static_cast<int>(syscall(kOpenat2, AT_FDCWD, path.c_str(), how, sizeof how));
}

std::optional<int> UnnamedFileFlag() { return O_TMPFILE; }

bool NameFile(int descriptor, const std::string& name) {
  const std::string unnamed = absl::StrCat("/proc/self/fd/", descriptor);
  return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

ssize_t ReadScattered(int descriptor, absl::Span<const iovec> parts, off_t offset) {
  return preadv(descriptor, parts.data(), static_cast<int>(parts.size()), offset);
}

ssize_t ReadScatteredIfCached(int descriptor, absl::Span<const iovec> parts, off_t offset) {
  return preadv2(descriptor, parts.data(), static_cast<int>(parts.size()), offset, RWF_NOWAIT);
}

// The kernel pins the pages of each part of `to`, but merely copies from those of `from`.
ssize_t CopyWithoutSignals(absl::Span<const iovec> from, absl::Span<const iovec> to) {
  return process_vm_writev(getpid(), from.data(), from.size(), to.data(), to.size(), 0);
}

// An overlay is most often a container's own files, which are in the page cache.
bool IsInMemory(int descriptor) {
  struct statfs system;
  return fstatfs(descriptor, &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC);
}

int StatAfresh(const std::string& path, struct stat& status) {
  return StatAtServer(AT_FDCWD, path.c_str(), 0, status);
}

int StatAfresh(int descriptor, struct stat& status) {
  return StatAtServer(descriptor, "", AT_EMPTY_PATH, status);
}

}  // namespace ixform::internal

#endif
