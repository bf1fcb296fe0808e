// Replaces, moves and deletes local files atomically. With `sync`, each is on the disk on return.
// A replaced file keeps its permissions. Each heeds the WriteFence.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/store.h"
#include "ixform/storage/store/file_lock.h"

namespace ixform::internal {

// While it lives, a new file that this thread makes gets the permissions of the object `model`, if
// that is a local file. The store must outlive it.
class NewFilesLike {
 public:
  NewFilesLike(const Store& store, std::string model);
  NewFilesLike(const NewFilesLike&) = delete;
  NewFilesLike& operator=(const NewFilesLike&) = delete;
  ~NewFilesLike();

  // Empty if there is none.
  static std::string FindModel();

 private:
  const Store& store_;
  const std::string model_;
  const NewFilesLike* const outer_;
};

// Gives one object the permissions of another, if they are local files.
absl::Status CopyPermissions(const Store& store, std::string_view from, std::string_view to);

// Waits for the lock of `path`, making its folders if need be.
absl::Status LockFile(FileLock& lock, const std::string& path, bool sync);

// The caller holds the lock of `path`.
absl::Status CommitFile(const std::string& path, const Store::Contents& contents, bool sync);
absl::Status RenameFile(const std::string& from, const std::string& path, bool sync);

// The same for a file that was absent. False, with nothing stored, if ReplaceFile has made it
// since.
absl::StatusOr<bool> CommitNewFile(const std::string& path, const std::vector<std::string>& parts,
                                   bool sync);

// Keeps other writers out by itself, in the cheapest way that the file system allows. A file that
// is still absent is made without its lock.
absl::Status ReplaceFile(const std::string& path, const Store::Contents& contents, bool was_absent,
                         bool sync);

// Removes a tree of folders that hold nothing, or only what killed writers of chunks left.
void PruneFolder(const std::string& folder);

}  // namespace ixform::internal
