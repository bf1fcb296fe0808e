// A directory as a store.
//
// A writer locks "<key>.lock", writes the new contents into it, and renames it over the key. The
// lock is an open-file-description lock, which excludes threads too and dies with its process.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/store.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/keys.h"

namespace ixform {
namespace {

namespace fs = std::filesystem;
using internal::SystemError;

constexpr std::string_view kLockSuffix = ".lock";

// openat2 with RESOLVE_NO_SYMLINKS, spelled out because older systems' headers lack it.
int OpenWithoutLinks(const std::string& path, uint64_t flags) {
  constexpr long kOpenat2 = 437;
  constexpr uint64_t kNoLinks = 4;
  const uint64_t how[] = {flags, /*mode=*/0, kNoLinks};
  return static_cast<int>(syscall(kOpenat2, AT_FDCWD, path.c_str(), how, sizeof how));
}

absl::Status SyncFolder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open the folder");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  // EINVAL: this file system has no way to sync a folder.
  return fsync(descriptor) == 0 || errno == EINVAL ? absl::OkStatus()
                                                   : SystemError("sync the folder");
}

absl::Status MakeFolder(const fs::path& folder, bool sync) {
  if (access(folder.c_str(), F_OK) == 0) return absl::OkStatus();
  if (folder.has_relative_path()) IXFORM_RETURN_IF_ERROR(MakeFolder(folder.parent_path(), sync));
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return SystemError("make the folder");
  return sync ? SyncFolder(folder.parent_path()) : absl::OkStatus();
}

// Returns the descriptor of the locked file.
absl::StatusOr<int> Lock(const std::string& path) {
  while (true) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const int descriptor =
        internal::OpenUninherited(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return SystemError("create the lock file");
    absl::Cleanup closer = [descriptor] { internal::CloseUninherited(descriptor); };
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct stat held;
    struct stat named;
    if (fcntl(descriptor, F_OFD_SETLKW, &whole) != 0 || fstat(descriptor, &held) != 0) {
      if (errno == EINTR) continue;
      return SystemError("lock");
    }
    // The writer before may have renamed or removed the file that was locked.
    if (lstat(path.c_str(), &named) != 0) {
      if (errno != ENOENT) return SystemError("lock");
    } else if (named.st_ino == held.st_ino && named.st_dev == held.st_dev) {
      // A killed writer may have left some contents.
      if (held.st_size > 0 && ftruncate(descriptor, 0) != 0)
        return SystemError("empty the lock file");
      std::move(closer).Cancel();
      return descriptor;
    }
  }
}

absl::Status WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError("write");
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return absl::OkStatus();
}

// Small parts are joined, so that a shard of many chunks takes few system calls.
absl::Status WriteParts(int descriptor, const std::vector<std::string>& parts) {
  constexpr size_t kBatchBytes = size_t{256} << 10;
  std::string batch;
  for (const std::string& part : parts) {
    if (batch.size() + part.size() > kBatchBytes) {
      IXFORM_RETURN_IF_ERROR(WriteAll(descriptor, batch));
      batch.clear();
    }
    if (part.size() <= kBatchBytes) batch += part;
    if (part.size() > kBatchBytes) IXFORM_RETURN_IF_ERROR(WriteAll(descriptor, part));
  }
  return WriteAll(descriptor, batch);
}

// It holds no descriptor between calls, so that ten thousand can be open at once.
class FileStore : public Store {
 public:
  FileStore(std::string root, bool sync) : root_(std::move(root)), sync_(sync) {}

  std::string location() const override { return root_; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string path = absl::StrCat(root_, "/", key);
    // O_NONBLOCK keeps a named pipe from hanging the reader.
    constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    // With no link on the way, one call proves that the file is inside the root.
    int descriptor = OpenWithoutLinks(path, kFlags);
    if (descriptor < 0 && errno == ENOENT) return nullptr;
    if (descriptor < 0) {
      IXFORM_RETURN_IF_ERROR(CheckLinks(key));
      descriptor = open(path.c_str(), kFlags);
      if (descriptor < 0 && errno == ENOENT) return nullptr;
    }
    return internal::AdoptFile(descriptor);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    IXFORM_RETURN_IF_ERROR(CheckLinks(folder));
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator at(fs::path(root_) / folder, error);
         !error && at != fs::directory_iterator(); at.increment(error)) {
      std::error_code ignored;
      const std::string name =
          at->path().filename().string() + (at->is_directory(ignored) ? "/" : "");
      if (!name.ends_with(kLockSuffix)) names.push_back(name);
    }
    if (error && error.value() != ENOENT) return SystemError("list", error.value());
    std::ranges::sort(names);
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_RETURN_IF_ERROR(CheckLinks(key));
    const fs::path path = fs::path(root_) / key;
    const std::string lock_path = absl::StrCat(path.string(), kLockSuffix);
    IXFORM_RETURN_IF_ERROR(MakeFolder(path.parent_path(), sync_));
    IXFORM_ASSIGN_OR_RETURN(const int lock, Lock(lock_path));
    bool renamed = false;
    const absl::Cleanup unlock = [&] {
      if (!renamed) unlink(lock_path.c_str());
      internal::CloseUninherited(lock);
    };
    std::unique_ptr<Handle> current;
    if (needs_current) {
      IXFORM_ASSIGN_OR_RETURN(current, Open(key, kWholeObject));
    }
    IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(current.get()));
    if (contents) {
      IXFORM_RETURN_IF_ERROR(WriteParts(lock, *contents));
      if (sync_ && fdatasync(lock) != 0) return SystemError("sync");
      if (rename(lock_path.c_str(), path.c_str()) != 0) return SystemError("rename");
      renamed = true;
    } else if (unlink(path.c_str()) != 0) {
      return errno == ENOENT ? absl::OkStatus() : SystemError("delete");
    }
    return sync_ ? SyncFolder(path.parent_path()) : absl::OkStatus();
  }

 private:
  // A broken link is an error too: its chunk is missing, not unwritten.
  absl::Status CheckLinks(std::string_view key) const {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    fs::path path = root_;
    for (const fs::path& part : fs::path(key)) {
      std::error_code error;
      path /= part;
      if (!fs::is_symlink(path, error)) continue;
      const fs::path target = fs::canonical(path, error);
      if (error)
        return internal::DataLoss("the link ", path.string(), " is broken: ", error.message());
      if (!(target.string() + "/").starts_with(root_ + "/")) {
        return absl::PermissionDeniedError(
            absl::StrCat("the link ", path.string(), " leads outside ", root_));
      }
    }
    return absl::OkStatus();
  }

  const std::string root_;
  const bool sync_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync) {
  if (directory.empty() || directory.find('\0') != std::string_view::npos) {
    return internal::InvalidArgument("the path is empty, or holds a zero byte");
  }
  std::error_code error;
  fs::path root = fs::absolute(directory, error);
  if (!error) root = fs::weakly_canonical(root, error);
  if (error) return internal::At(SystemError("resolve the path", error.value()), directory);
  return std::make_shared<FileStore>((root.has_filename() ? root : root.parent_path()).string(),
                                     sync);
}

}  // namespace ixform
