// Excludes the other writers of one file, in any thread or process.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ixform::internal {

inline constexpr std::string_view kLockSuffix = ".lock";

absl::StatusOr<bool> StillHasName(int descriptor, const std::string& name);

// An open-file-description lock on "<path>.lock", which dies with its process. That file is never
// written once it has the name: on NFS, a name may still lead to a file that has been renamed.
class FileLock {
 public:
  explicit FileLock(const std::string& path) : name_(path + std::string(kLockSuffix)) {}
  FileLock(const FileLock&) = delete;
  ~FileLock();

  // Waits until the lock is free, unless one holder keeps it for minutes. NotFound if there is no
  // folder.
  absl::Status Take();

  // Locks a file that has no name yet, and makes it the lock file, unless there is one. The caller
  // renames or removes it.
  static bool TryTakeAs(int descriptor, const std::string& lock_name);

 private:
  absl::Status TryTake();
  absl::Status RemoveIfAbandoned() const;

  const std::string name_;
  int descriptor_ = -1;
};

}  // namespace ixform::internal
