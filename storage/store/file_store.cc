// A directory as a store.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/store.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/file_stamp.h"
#include "ixform/storage/store/file_writing.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/trust.h"

namespace ixform {
namespace {

namespace fs = std::filesystem;
using internal::SystemError;

// O_NONBLOCK keeps a named pipe from hanging the reader.
constexpr int kReadFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

// Where a path with no link in it leads, if one call can tell.
enum class Way : std::uint8_t { kToNothing, kToSomething, kUnknown };

Way FindWay(const std::string& path) {
  const int descriptor = internal::OpenWithoutLinks(path, kReadFlags);
  if (descriptor < 0) return errno == ENOENT ? Way::kToNothing : Way::kUnknown;
  close(descriptor);
  return Way::kToSomething;
}

// It holds no descriptor between calls, so that ten thousand can be open at once.
class FileStore : public Store {
 public:
  // The key `named` may be a link to anywhere.
  static absl::StatusOr<std::shared_ptr<Store>> At(std::string_view directory, bool sync,
                                                   const std::vector<std::string>& trusted,
                                                   std::string named = "") {
    auto store = std::make_shared<FileStore>();
    IXFORM_ASSIGN_OR_RETURN(store->root_, internal::ResolvePath(directory));
    IXFORM_ASSIGN_OR_RETURN(store->trusted_, internal::TrustedFolders(trusted));
    store->sync_ = sync;
    store->named_ = std::move(named);
    return store;
  }

  std::string location() const override { return root_; }
  std::string identity() const override { return root_; }

  absl::StatusOr<std::optional<std::string>> FindVersion(std::string_view key) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const absl::StatusOr<internal::FileStamp> stamp = internal::FileStamp::Of(PathOf(key));
    if (absl::IsNotFound(stamp.status())) return std::nullopt;
    IXFORM_RETURN_IF_ERROR(stamp.status());
    return stamp->ToString();
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string path = PathOf(key);
    // With no link on the way, one call proves that the file is inside the root.
    int descriptor = internal::OpenWithoutLinks(path, kReadFlags);
    if (descriptor < 0 && errno == ENOENT) return nullptr;
    if (descriptor < 0) {
      IXFORM_RETURN_IF_ERROR(CheckLinks(key));
      descriptor = open(path.c_str(), kReadFlags);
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
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    const std::string path = PathOf(key);
    const Way way = FindWay(path);
    if (way == Way::kUnknown) IXFORM_RETURN_IF_ERROR(CheckLinks(key));
    if (!needs_current) {
      IXFORM_ASSIGN_OR_RETURN(const Contents contents, update(nullptr));
      return internal::ReplaceFile(path, contents, way == Way::kToNothing, sync_);
    }
    internal::FileLock lock(path);
    IXFORM_RETURN_IF_ERROR(internal::LockFile(lock, path, sync_));
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> current, Open(key, kWholeObject));
    if (!current) {
      IXFORM_ASSIGN_OR_RETURN(const Contents first, update(nullptr));
      if (!first) return absl::OkStatus();
      IXFORM_ASSIGN_OR_RETURN(const bool is_made, internal::CommitNewFile(path, *first, sync_));
      if (is_made) return absl::OkStatus();
      // From now on the file is there, so the lock keeps everyone out.
      IXFORM_ASSIGN_OR_RETURN(current, Open(key, kWholeObject));
    }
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
  std::string PathOf(std::string_view key) const { return internal::JoinKey(root_, key); }

  // A broken link is an error too: its chunk is missing, not unwritten.
  absl::Status CheckLinks(std::string_view key) const {
    IXFORM_RETURN_IF_ERROR(internal::CheckKey(key));
    if (key == named_) return absl::OkStatus();
    fs::path path = root_;
    for (const fs::path& part : fs::path(key)) {
      std::error_code error;
      path /= part;
      if (!fs::is_symlink(path, error)) continue;
      const fs::path target = fs::canonical(path, error);
      if (error)
        return internal::DataLoss("the link ", path.string(), " is broken: ", error.message());
      const auto holds_target = [&](const std::string& folder) {
        return internal::IsInside(target, folder);
      };
      if (!holds_target(root_) && std::ranges::none_of(trusted_, holds_target)) {
        return internal::Untrusted("the link " + path.string(), root_, target.native());
      }
    }
    return absl::OkStatus();
  }

  std::string root_;
  bool sync_ = true;
  std::vector<std::string> trusted_;
  std::string named_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync,
                                                     const std::vector<std::string>& trusted) {
  return FileStore::At(directory, sync, trusted);
}

absl::StatusOr<std::shared_ptr<Store>> internal::OpenFolderOf(
    std::string_view directory, std::string name, const std::vector<std::string>& trusted) {
  return FileStore::At(directory, /*sync=*/true, trusted, std::move(name));
}

}  // namespace ixform
