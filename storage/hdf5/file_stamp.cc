#include "ixform/storage/hdf5/file_stamp.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <chrono>

#include "ixform/storage/base/system_error.h"

namespace ixform::internal {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t Nanoseconds(const statx_timestamp& time) {
  // Unsigned, since a program may set any time at all.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

absl::StatusOr<FileStamp> Take(int descriptor, const char* path, int flags) {
  struct statx found{};
  if (statx(descriptor, path, flags | AT_STATX_FORCE_SYNC,
            STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME, &found) != 0) {
    return SystemError("stat");
  }
  return FileStamp{uint64_t{found.stx_dev_major} << 32 | found.stx_dev_minor, found.stx_ino,
                   found.stx_size, Nanoseconds(found.stx_mtime), Nanoseconds(found.stx_ctime)};
}

}  // namespace

absl::StatusOr<FileStamp> FileStamp::Of(const std::string& path) {
  return Take(AT_FDCWD, path.c_str(), 0);
}

absl::StatusOr<FileStamp> FileStamp::Of(int descriptor) {
  return Take(descriptor, "", AT_EMPTY_PATH);
}

bool FileStamp::IsSettled() const {
  // The kernel's clock ticks at least every 10 ms. The coarsest file systems count in 2 s.
  const int64_t tick = changed % kSecond == 0 ? 2 * kSecond : kSecond / 100;
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return changed < now.count() - 2 * tick;
}

std::string FileStamp::ToString() const {
  return absl::StrCat(device, "-", inode, "-", size, "-", modified, "-", changed);
}

}  // namespace ixform::internal
