#include "ixform/storage/store/file_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/base/wait.h"

namespace ixform::internal {
namespace {

constexpr int kOpenFlags = O_NOFOLLOW | O_NONBLOCK;

// False if someone else holds a lock that is in the way.
absl::StatusOr<bool> TryLock(int descriptor, short type) {
  struct flock whole = {.l_type = type, .l_whence = SEEK_SET};
  if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0) return true;
  if (errno == EAGAIN || errno == EACCES || errno == EINTR) return false;
  return SystemError("lock");
}

// Empty if there is no such file.
std::string NameHolder(const std::string& name) {
  struct stat named;
  if (lstat(name.c_str(), &named) != 0) return "";
  return absl::StrCat(named.st_ino, " ", named.st_ctime);
}

}  // namespace

absl::StatusOr<bool> StillHasName(int descriptor, const std::string& name) {
  struct stat held;
  struct stat named;
  if (fstat(descriptor, &held) != 0 || lstat(name.c_str(), &named) != 0) {
    if (errno == ENOENT || errno == ESTALE) return false;
    return SystemError("lock");
  }
  return held.st_nlink > 0 && named.st_ino == held.st_ino && named.st_dev == held.st_dev;
}

FileLock::~FileLock() {
  if (descriptor_ < 0) return;
  unlink(name_.c_str());
  CloseUninherited(descriptor_);
}

// It polls, since a signal cannot end the wait of a thread of the pool. Each holder makes a lock
// file of its own, so the wait goes on for as long as others get their turns.
absl::Status FileLock::Take() {
  constexpr std::chrono::seconds kPatience(120);
  const auto is_taken = [&]() -> absl::StatusOr<bool> {
    IXFORM_RETURN_IF_ERROR(TryTake());
    return descriptor_ >= 0;
  };
  IXFORM_RETURN_IF_ERROR(TryTake());
  for (std::string before; descriptor_ < 0;) {
    const std::string holder = NameHolder(name_);
    if (!holder.empty() && holder == before) {
      return absl::UnavailableError(absl::StrCat("another writer has held the lock ", name_,
                                                 " for ", kPatience.count(), " seconds"));
    }
    before = holder;
    IXFORM_RETURN_IF_ERROR(WaitUntil(is_taken, std::chrono::milliseconds(4), kPatience).status());
  }
  return absl::OkStatus();
}

absl::Status FileLock::TryTake() {
  const int descriptor = OpenUninherited(name_.c_str(), O_WRONLY | O_CREAT | kOpenFlags);
  if (descriptor < 0) {
    return errno == EACCES ? RemoveIfAbandoned() : SystemError("create the lock file");
  }
  absl::Cleanup closer = [descriptor] { CloseUninherited(descriptor); };
  IXFORM_ASSIGN_OR_RETURN(const bool locked, TryLock(descriptor, F_WRLCK));
  if (!locked) return absl::OkStatus();
  // The writer before may have renamed or removed the file between its opening and its locking.
  IXFORM_ASSIGN_OR_RETURN(const bool current, StillHasName(descriptor, name_));
  if (!current) return absl::OkStatus();
  std::move(closer).Cancel();
  descriptor_ = descriptor;
  return absl::OkStatus();
}

// Another user's lock file can only be opened for reading, which allows only a shared lock.
absl::Status FileLock::RemoveIfAbandoned() const {
  const int descriptor = OpenUninherited(name_.c_str(), O_RDONLY | kOpenFlags);
  if (descriptor < 0) {
    const std::string folder = name_.substr(0, name_.rfind('/') + 1);
    const bool was_released =
        errno == ENOENT && faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0;
    return was_released ? absl::OkStatus() : SystemError("create the lock file", EACCES);
  }
  const absl::Cleanup closer = [descriptor] { CloseUninherited(descriptor); };
  IXFORM_ASSIGN_OR_RETURN(const bool locked, TryLock(descriptor, F_RDLCK));
  if (!locked) return absl::OkStatus();
  // If two removed it, the second could remove a new one that is held.
  struct flock other = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(descriptor, F_OFD_GETLK, &other) != 0) return SystemError("lock");
  if (other.l_type != F_UNLCK) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const bool current, StillHasName(descriptor, name_));
  if (current && unlink(name_.c_str()) != 0) return SystemError("remove another user's lock file");
  return absl::OkStatus();
}

bool FileLock::TryTakeAs(int descriptor, const std::string& lock_name) {
  return TryLock(descriptor, F_WRLCK).value_or(false) && NameFile(descriptor, lock_name);
}

}  // namespace ixform::internal
