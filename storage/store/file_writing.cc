#include "ixform/storage/store/file_writing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"

namespace ixform::internal {
namespace {

namespace fs = std::filesystem;

// It ends as a lock file does, so that no listing shows it.
constexpr std::string_view kDraftSuffix = ".draft.lock";

std::string FolderOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

absl::Status SyncFolder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open the folder");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const IoWait wait;
  // EINVAL: this file system has no way to sync a folder.
  return fsync(descriptor) == 0 || errno == EINVAL ? absl::OkStatus()
                                                   : SystemError("sync the folder");
}

absl::Status MakeFolder(const std::string& folder, bool sync) {
  // Others may make or prune the folder above at any moment.
  constexpr int kAttempts = 4;
  for (int attempt = 1; mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST; ++attempt) {
    if (errno != ENOENT || attempt == kAttempts) return SystemError("make the folder");
    IXFORM_RETURN_IF_ERROR(MakeFolder(FolderOf(folder), sync));
  }
  return sync ? SyncFolder(FolderOf(folder)) : absl::OkStatus();
}

absl::Status WriteParts(int descriptor, const std::vector<std::string>& parts, bool sync) {
  absl::InlinedVector<iovec, 4> pending;
  for (const std::string& part : parts) {
    if (!part.empty()) pending.push_back({const_cast<char*>(part.data()), part.size()});
  }
  for (absl::Span<iovec> rest = absl::MakeSpan(pending); !rest.empty();) {
    const ssize_t result =
        writev(descriptor, rest.data(), static_cast<int>(std::min<size_t>(rest.size(), IOV_MAX)));
    if (result < 0 && errno != EINTR) return SystemError("write");
    size_t written = std::max<ssize_t>(result, 0);
    while (!rest.empty() && written >= rest[0].iov_len) {
      written -= rest[0].iov_len;
      rest.remove_prefix(1);
    }
    if (written > 0)
      rest[0] = {static_cast<char*>(rest[0].iov_base) + written, rest[0].iov_len - written};
  }
  if (!sync) return absl::OkStatus();
  const IoWait wait;
  return fdatasync(descriptor) == 0 ? absl::OkStatus() : SystemError("sync");
}

// Some file systems report a failed write only on closing, so that comes before any rename.
absl::Status WriteAndClose(int descriptor, const std::vector<std::string>& parts, bool sync) {
  if (descriptor < 0) return SystemError("create the file");
  absl::Status status = WriteParts(descriptor, parts, sync);
  if (close(descriptor) != 0) status.Update(SystemError("close"));
  return status;
}

// Making a file is most of the cost of a small chunk, so here one file is first the draft, then the
// lock, and then the object. False if the lock is in use, or files must have names, as on NFS.
absl::StatusOr<bool> TryReplaceByUnnamedFile(const std::string& path,
                                             const std::vector<std::string>& parts, bool sync) {
  const std::optional<int> unnamed = UnnamedFileFlag();
  if (!unnamed) return false;
  const std::string folder = FolderOf(path);
  int draft = OpenUninherited(folder.c_str(), O_WRONLY | *unnamed);
  if (draft < 0 && errno == ENOENT) {
    IXFORM_RETURN_IF_ERROR(MakeFolder(folder, sync));
    draft = OpenUninherited(folder.c_str(), O_WRONLY | *unnamed);
  }
  if (draft < 0) return false;
  const absl::Cleanup closer = [draft] { CloseUninherited(draft); };
  IXFORM_RETURN_IF_ERROR(WriteAndClose(fcntl(draft, F_DUPFD_CLOEXEC, 0), parts, sync));
  const std::string lock_name = absl::StrCat(path, kLockSuffix);
  if (!FileLock::TryTakeAs(draft, lock_name)) return false;
  if (rename(lock_name.c_str(), path.c_str()) != 0) {
    absl::Status failure = SystemError("rename");
    unlink(lock_name.c_str());
    return failure;
  }
  if (sync) IXFORM_RETURN_IF_ERROR(SyncFolder(folder));
  return true;
}

}  // namespace

absl::Status LockFile(FileLock& lock, const std::string& path, bool sync) {
  absl::Status status = lock.Take();
  // More than once, since a folder may be pruned just after it is made.
  for (int attempt = 0; attempt < 3 && absl::IsNotFound(status); ++attempt) {
    IXFORM_RETURN_IF_ERROR(MakeFolder(FolderOf(path), sync));
    status = lock.Take();
  }
  return status;
}

absl::Status CommitFile(const std::string& path, const Store::Contents& contents, bool sync) {
  const std::string draft = absl::StrCat(path, kDraftSuffix);
  // A killed writer may have left one.
  unlink(draft.c_str());
  if (!contents) {
    if (unlink(path.c_str()) != 0)
      return errno == ENOENT ? absl::OkStatus() : SystemError("delete");
    return sync ? SyncFolder(FolderOf(path)) : absl::OkStatus();
  }
  absl::Status status = WriteAndClose(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), *contents, sync);
  if (status.ok()) status = RenameFile(draft, path, sync);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status RenameFile(const std::string& from, const std::string& path, bool sync) {
  if (rename(from.c_str(), path.c_str()) != 0) return SystemError("rename");
  if (!sync) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(SyncFolder(FolderOf(path)));
  return FolderOf(from) == FolderOf(path) ? absl::OkStatus() : SyncFolder(FolderOf(from));
}

absl::Status ReplaceFile(const std::string& path, const Store::Contents& contents, bool sync) {
  if (contents) {
    IXFORM_ASSIGN_OR_RETURN(const bool done, TryReplaceByUnnamedFile(path, *contents, sync));
    if (done) return absl::OkStatus();
  } else if (struct stat status; lstat(path.c_str(), &status) != 0 && errno == ENOENT) {
    return absl::OkStatus();
  }
  FileLock lock(path);
  IXFORM_RETURN_IF_ERROR(LockFile(lock, path, sync));
  return CommitFile(path, contents, sync);
}

void PruneFolder(const std::string& folder) {
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    const std::string path = at->path().string();
    std::error_code ignored;
    if (fs::is_directory(at->symlink_status(ignored))) PruneFolder(path);
    std::string_view chunk = path;
    const bool is_left =
        absl::ConsumeSuffix(&chunk, kDraftSuffix) || absl::ConsumeSuffix(&chunk, kLockSuffix);
    if (!is_left || !absl::ascii_isdigit(chunk.back())) continue;
    FileLock lock{std::string(chunk)};
    if (lock.Take().ok()) unlink(absl::StrCat(chunk, kDraftSuffix).c_str());
  }
  rmdir(folder.c_str());
}

}  // namespace ixform::internal
