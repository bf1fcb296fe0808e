// Tells whether a local file has changed, without reading it.

#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace ixform::internal {

struct FileStamp {
  static FileStamp Of(const struct stat& status);

  // Both ask the server of a network file system, as opening the file would.
  static absl::StatusOr<FileStamp> Of(const std::string& path);
  static absl::StatusOr<FileStamp> Of(int descriptor);

  // File systems round their times, so a change just after another can leave the stamp as it was.
  // This says whether the last change is now too long ago for that.
  bool IsSettled() const;

  std::string ToString() const;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;

  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified = 0;  // In nanoseconds since 1970.
  int64_t changed = 0;   // The same, but programs cannot set it back.
};

}  // namespace ixform::internal
