#include "ixform/storage/store/file_writing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/file.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/trust.h"
#include "ixform/storage/store/write_fence.h"

namespace ixform {
namespace internal {
namespace {

namespace fs = std::filesystem;

// It ends as a lock file does, so that no listing shows it.
constexpr std::string_view kDraftSuffix = ".draft.lock";

thread_local const NewFilesLike* innermost_model = nullptr;

// Empty unless the store is a directory.
std::string LocalPathOf(const Store& store, std::string_view key) {
  const std::string root = store.location();
  return root.starts_with('/') ? JoinKey(root, key) : "";
}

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

// Gives a draft the permissions of the file that it will replace, before it holds anything.
absl::Status KeepPermissions(int draft, const struct stat& old) {
  struct stat now;
  if (fstat(draft, &now) != 0) return SystemError("stat");
  mode_t mode = old.st_mode & 0777;
  const bool has_group = (now.st_uid != old.st_uid && fchown(draft, old.st_uid, old.st_gid) == 0) ||
                         now.st_gid == old.st_gid || fchown(draft, now.st_uid, old.st_gid) == 0;
  // Another group gets no more than everyone had.
  if (!has_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  // Some file systems have no modes of their own, and refuse to set one.
  if ((now.st_mode & 0777) != mode && fchmod(draft, mode) != 0 && errno != EPERM &&
      errno != ENOTSUP) {
    return SystemError("set the permissions");
  }
  return absl::OkStatus();
}

// The file whose permissions one at `path` is to have.
std::optional<struct stat> FindPredecessor(const std::string& path, bool was_absent) {
  struct stat old;
  if (!was_absent && stat(path.c_str(), &old) == 0) return old;
  const std::string model = NewFilesLike::FindModel();
  if (!model.empty() && stat(model.c_str(), &old) == 0) return old;
  return std::nullopt;
}

// Makes the file `draft`, which is to replace `path`.
absl::StatusOr<int> CreateDraft(const std::string& draft, const std::string& path) {
  const std::optional<struct stat> old = FindPredecessor(path, /*was_absent=*/false);
  const int descriptor =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
  if (descriptor < 0) return SystemError("create the file");
  if (absl::Status status = old ? KeepPermissions(descriptor, *old) : absl::OkStatus();
      !status.ok()) {
    close(descriptor);
    unlink(draft.c_str());
    return status;
  }
  return descriptor;
}

template <typename Parts>
absl::Status WriteParts(int descriptor, const Parts& parts) {
  absl::InlinedVector<iovec, 4> pending;
  for (const std::string_view part : parts) {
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
  return absl::OkStatus();
}

// Some file systems report a failed write only on closing, so that comes before any rename.
absl::Status Finish(int descriptor, absl::Status status, bool sync) {
  if (status.ok() && sync) {
    const IoWait wait;
    if (fdatasync(descriptor) != 0) status = SystemError("sync");
  }
  if (close(descriptor) != 0) status.Update(SystemError("close"));
  return status;
}

bool IsAbsent(const std::string& path) {
  struct stat status;
  return lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

absl::Status RemoveUnlessReplaced(const std::string& path, int descriptor) {
  FileLock lock(path);
  IXFORM_RETURN_IF_ERROR(lock.Take());
  IXFORM_ASSIGN_OR_RETURN(const bool is_ours, StillHasName(descriptor, path));
  return is_ours && unlink(path.c_str()) != 0 ? SystemError("delete") : absl::OkStatus();
}

// Making a file is most of the cost of a small chunk, so here one file is first the draft, then the
// lock, and then the object. A new object needs no lock, since a link replaces nothing. False if
// another writer is in the way, or files must have names, as on NFS.
absl::StatusOr<bool> TryReplaceByUnnamedFile(const std::string& path,
                                             const std::vector<std::string>& parts, bool was_absent,
                                             bool sync) {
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
  if (const std::optional<struct stat> old = FindPredecessor(path, was_absent))
    IXFORM_RETURN_IF_ERROR(KeepPermissions(draft, *old));
  const int copy = fcntl(draft, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return SystemError("create the file");
  IXFORM_RETURN_IF_ERROR(Finish(copy, WriteParts(copy, parts), sync));
  const std::string lock_name = absl::StrCat(path, kLockSuffix);
  bool is_new = true;
  if (was_absent) {
    // A writer that has the lock would have to start again, and a dead one's is to be removed.
    if (!IsAbsent(lock_name)) return false;
    IXFORM_RETURN_IF_ERROR(WriteFence::Check());
    if (!NameFile(draft, path)) return false;
  } else {
    if (!FileLock::TryTakeAs(draft, lock_name)) return false;
    is_new = IsAbsent(path);
    absl::Status status = WriteFence::Check();
    if (status.ok()) status = RenameFile(lock_name, path, /*sync=*/false);
    if (!status.ok()) {
      unlink(lock_name.c_str());
      return status;
    }
  }
  if (is_new && WriteFence::IsOutlived()) IXFORM_RETURN_IF_ERROR(RemoveUnlessReplaced(path, draft));
  if (sync) IXFORM_RETURN_IF_ERROR(SyncFolder(folder));
  return true;
}

// The caller holds the lock of `path`, and so owns the name of its draft.
absl::Status WriteDraft(const std::string& draft, const std::string& path,
                        const std::vector<std::string>& parts, bool sync) {
  // A killed writer may have left one.
  unlink(draft.c_str());
  IXFORM_ASSIGN_OR_RETURN(const int descriptor, CreateDraft(draft, path));
  IXFORM_RETURN_IF_ERROR(Finish(descriptor, WriteParts(descriptor, parts), sync));
  return WriteFence::Check();
}

// The caller holds the lock of `path`, and has just stored it.
absl::Status FinishCommit(const std::string& path, bool is_new, bool sync) {
  if (is_new && WriteFence::IsOutlived() && unlink(path.c_str()) != 0) return SystemError("delete");
  return sync ? SyncFolder(FolderOf(path)) : absl::OkStatus();
}

}  // namespace

NewFilesLike::NewFilesLike(const Store& store, std::string model)
    : store_(store), model_(std::move(model)), outer_(std::exchange(innermost_model, this)) {}

NewFilesLike::~NewFilesLike() { innermost_model = outer_; }

std::string NewFilesLike::FindModel() {
  if (innermost_model == nullptr) return "";
  return LocalPathOf(innermost_model->store_, innermost_model->model_);
}

absl::Status CopyPermissions(const Store& store, std::string_view from, std::string_view to) {
  struct stat model;
  if (stat(LocalPathOf(store, from).c_str(), &model) != 0) return absl::OkStatus();
  const int descriptor = open(LocalPathOf(store, to).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return errno == ENOENT ? absl::OkStatus() : SystemError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return KeepPermissions(descriptor, model);
}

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
  if (!contents) {
    unlink(draft.c_str());
    IXFORM_RETURN_IF_ERROR(WriteFence::Check());
    if (unlink(path.c_str()) != 0)
      return errno == ENOENT ? absl::OkStatus() : SystemError("delete");
    return sync ? SyncFolder(FolderOf(path)) : absl::OkStatus();
  }
  const bool is_new = IsAbsent(path);
  absl::Status status = WriteDraft(draft, path, *contents, sync);
  if (status.ok()) status = RenameFile(draft, path, /*sync=*/false);
  if (status.ok()) return FinishCommit(path, is_new, sync);
  unlink(draft.c_str());
  return status;
}

absl::StatusOr<bool> CommitNewFile(const std::string& path, const std::vector<std::string>& parts,
                                   bool sync) {
  const std::string draft = absl::StrCat(path, kDraftSuffix);
  {
    const absl::Cleanup remover = [&] { unlink(draft.c_str()); };
    IXFORM_RETURN_IF_ERROR(WriteDraft(draft, path, parts, sync));
    if (link(draft.c_str(), path.c_str()) != 0) {
      if (errno == EEXIST) return false;
      // On a file system without links, every writer takes the lock.
      if (errno != EPERM && errno != ENOTSUP && errno != ENOSYS) return SystemError("link");
      IXFORM_RETURN_IF_ERROR(RenameFile(draft, path, /*sync=*/false));
    }
  }
  IXFORM_RETURN_IF_ERROR(FinishCommit(path, /*is_new=*/true, sync));
  return true;
}

absl::Status RenameFile(const std::string& from, const std::string& path, bool sync) {
  {
    // Over an old file, ext4 and XFS first send the new one to the disk.
    const IoWait wait;
    if (rename(from.c_str(), path.c_str()) != 0) return SystemError("rename");
  }
  if (!sync) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(SyncFolder(FolderOf(path)));
  return FolderOf(from) == FolderOf(path) ? absl::OkStatus() : SyncFolder(FolderOf(from));
}

absl::Status ReplaceFile(const std::string& path, const Store::Contents& contents, bool was_absent,
                         bool sync) {
  if (contents) {
    IXFORM_ASSIGN_OR_RETURN(const bool done,
                            TryReplaceByUnnamedFile(path, *contents, was_absent, sync));
    if (done) return absl::OkStatus();
  } else if (IsAbsent(path)) {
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

}  // namespace internal

absl::Status WriteLocalFile(const std::string& path,
                            absl::FunctionRef<absl::Status(AppendBytes append)> write, bool sync) {
  const auto fill = [&](int descriptor, bool syncs) {
    const auto append = [&](std::string_view bytes) {
      return internal::At(internal::WriteParts(descriptor, std::array{bytes}), path);
    };
    const absl::Status written = internal::NoThrow([&] { return write(append); });
    const absl::Status finished = internal::Finish(descriptor, written, syncs);
    return written.ok() ? internal::At(finished, path) : written;
  };
  if (struct stat old; stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return internal::At(internal::SystemError("open"), path);
    return fill(descriptor, /*syncs=*/false);
  }
  IXFORM_ASSIGN_OR_RETURN(const std::string target, internal::ResolvePath(path));
  const std::string draft = absl::StrCat(internal::FolderOf(target), "/.", std::random_device()(),
                                         internal::kDraftSuffix);
  IXFORM_ASSIGN_OR_RETURN(const int descriptor,
                          internal::At(internal::CreateDraft(draft, target), path));
  absl::Status status = fill(descriptor, sync);
  if (status.ok()) status = internal::At(internal::RenameFile(draft, target, sync), path);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace ixform
