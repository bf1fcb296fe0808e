#include "ixform/storage/store/file_stamp.h"

#include <chrono>

#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"

namespace ixform::internal {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t Nanoseconds(const timespec& time) {
  // Unsigned, since a program may set any time at all.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

template <typename File>
absl::StatusOr<FileStamp> StampOf(const File& file) {
  struct stat found{};
  if (StatAfresh(file, found) != 0) return SystemError("stat");
  return FileStamp::Of(found);
}

}  // namespace

FileStamp FileStamp::Of(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
          Nanoseconds(status.st_mtim), Nanoseconds(status.st_ctim)};
}

absl::StatusOr<FileStamp> FileStamp::Of(const std::string& path) { return StampOf(path); }

absl::StatusOr<FileStamp> FileStamp::Of(int descriptor) { return StampOf(descriptor); }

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
