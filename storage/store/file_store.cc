// A directory as a store.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/store.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/file_writing.h"
#include "ixform/storage/store/keys.h"

namespace ixform {
namespace {

namespace fs = std::filesystem;
using internal::SystemError;

absl::StatusOr<std::string> ResolveFolder(std::string_view directory) {
  if (directory.empty() || directory.find('\0') != std::string_view::npos) {
    return internal::InvalidArgument("the path is empty, or holds a zero byte");
  }
  std::error_code error;
  fs::path path = fs::absolute(directory, error);
  if (!error) path = fs::weakly_canonical(path, error);
  if (error) return internal::At(SystemError("resolve the path", error.value()), directory);
  return (path.has_filename() ? path : path.parent_path()).string();
}

bool IsInside(const std::string& path, const std::string& folder) {
  return folder == "/" || (path + "/").starts_with(folder + "/");
}

// It holds no descriptor between calls, so that ten thousand can be open at once.
class FileStore : public Store {
 public:
  FileStore(std::string root, bool sync, std::vector<std::string> trusted)
      : root_(std::move(root)), sync_(sync), trusted_(std::move(trusted)) {}

  std::string location() const override { return root_; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string path = PathOf(key);
    // O_NONBLOCK keeps a named pipe from hanging the reader.
    constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    // With no link on the way, one call proves that the file is inside the root.
    int descriptor = internal::OpenWithoutLinks(path, kFlags);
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
      if (!name.ends_with(internal::kLockSuffix)) names.push_back(name);
    }
    if (error && error.value() != ENOENT) return SystemError("list", error.value());
    std::ranges::sort(names);
    return names;
  }

  absl::Status Update(std::string_view key, bool needs_current, Updater update) override {
    IXFORM_RETURN_IF_ERROR(CheckLinks(key));
    const std::string path = PathOf(key);
    if (!needs_current) {
      IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(nullptr));
      return internal::ReplaceFile(path, contents, sync_);
    }
    internal::FileLock lock(path);
    IXFORM_RETURN_IF_ERROR(internal::LockFile(lock, path, sync_));
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> current, Open(key, kWholeObject));
    IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(current.get()));
    return internal::CommitFile(path, contents, sync_);
  }

  absl::Status Move(std::string_view from, std::string_view to) override {
    IXFORM_RETURN_IF_ERROR(CheckLinks(from));
    IXFORM_RETURN_IF_ERROR(CheckLinks(to));
    const std::string path = PathOf(to);
    internal::FileLock lock(path);
    IXFORM_RETURN_IF_ERROR(internal::LockFile(lock, path, sync_));
    return internal::RenameFile(PathOf(from), path, sync_);
  }

  absl::Status Prune(std::string_view folder) override {
    IXFORM_RETURN_IF_ERROR(CheckLinks(folder));
    internal::PruneFolder(PathOf(folder));
    return absl::OkStatus();
  }

 private:
  std::string PathOf(std::string_view key) const { return absl::StrCat(root_, "/", key); }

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
      const auto holds_target = [&](const std::string& folder) { return IsInside(target, folder); };
      if (!holds_target(root_) && std::ranges::none_of(trusted_, holds_target)) {
        return absl::PermissionDeniedError(absl::StrCat(
            "the link ", path.string(), " leads outside ", root_, ", to ", target.string(),
            "; to allow that, name a folder that holds it in the context's `trusted`, or with "
            "--trust"));
      }
    }
    return absl::OkStatus();
  }

  const std::string root_;
  const bool sync_;
  const std::vector<std::string> trusted_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync) {
  return OpenFileStore(directory, sync, {});
}

absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync,
                                                     const std::vector<std::string>& trusted) {
  IXFORM_ASSIGN_OR_RETURN(std::string root, ResolveFolder(directory));
  std::vector<std::string> folders;
  for (const std::string& place : trusted) {
    if (place.find("://") != std::string::npos) continue;
    IXFORM_ASSIGN_OR_RETURN(folders.emplace_back(), internal::At(ResolveFolder(place), "trusted"));
  }
  return std::make_shared<FileStore>(std::move(root), sync, std::move(folders));
}

}  // namespace ixform
