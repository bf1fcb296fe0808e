#include "ixform/storage/hdf5/file.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <vector>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

namespace fs = std::filesystem;

// A file that changes under a read is opened again this many times at most.
constexpr int kAttempts = 5;

struct OpenFiles {
  static OpenFiles& Get() {
    static auto* const files = new OpenFiles;
    return *files;
  }

  ForkSafeMutex mutex;
  std::vector<File*> files;
  uint64_t uses = 0;
};

bool IsBelow(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  return CheckKey(path.lexically_relative(fs::canonical(folder, error)).string()).ok() && !error;
}

// As libhdf5 does, it looks beside both a symbolic link and its target, and takes an absolute name
// that leads nowhere for a file that was moved along with this one.
absl::StatusOr<std::string> FindLocal(const fs::path& file, const fs::path& name,
                                      const Context& context) {
  std::error_code error;
  std::vector<fs::path> folders = {file.parent_path(), fs::canonical(file, error).parent_path()};
  std::vector<fs::path> candidates = {folders[0] / name, folders[1] / name};
  if (name.is_absolute()) {
    candidates.push_back(folders[0] / name.filename());
    candidates.push_back(folders[1] / name.filename());
  }
  folders.insert(folders.end(), context.trusted().begin(), context.trusted().end());
  for (const fs::path& candidate : candidates) {
    const fs::path target = fs::canonical(candidate, error);
    if (error) continue;
    if (std::ranges::none_of(folders,
                             [&](const fs::path& each) { return IsBelow(target, each); })) {
      return Error(absl::StatusCode::kPermissionDenied, "its data is in ", target.string(),
                   ", outside the file's folder; to allow that, name its folder in "
                   "Context(trusted=) or --trust");
    }
    // A link elsewhere must not make its own folder a trusted one.
    const fs::path link = fs::canonical(candidate.parent_path(), error) / candidate.filename();
    const bool stays =
        std::ranges::any_of(folders, [&](auto& each) { return IsBelow(link, each); });
    return (stays ? link : target).string();
  }
  return Error(absl::StatusCode::kNotFound, "its data is in ", name.string(), ", which is missing");
}

}  // namespace

File::File(std::shared_ptr<Store> store, std::string key)
    : store_(std::move(store)), key_(std::move(key)), location_(Locate(*store_, key_)) {}

std::string File::identity() const {
  return is_local() ? location_ : absl::StrCat(store_->identity(), "/", key_);
}

absl::Status File::Adopt(std::shared_ptr<const Handle> handle) {
  const absl::StatusOr<std::shared_ptr<Snapshot>> snapshot =
      Snapshot::OfObject(std::move(handle), store_->traits());
  if (snapshot.ok()) Keep(*snapshot);
  // The first use finds the version that has replaced it.
  return absl::IsAborted(snapshot.status()) ? absl::OkStatus() : snapshot.status();
}

absl::Status File::Use(Work work) { return Attempt(work, true); }

absl::Status File::UseOnce(Work work) {
  std::shared_ptr<Snapshot> current;
  IXFORM_RETURN_IF_ERROR(Use([&](const std::shared_ptr<Snapshot>& snapshot) {
    current = snapshot;
    return absl::OkStatus();
  }));
  absl::Status status = work(current);
  if (absl::IsCancelled(status) || HasHeld(*current, status)) return status;
  return absl::AbortedError("the file changed while it was read");
}

absl::Status File::Browse(Work work) { return Attempt(work, false); }

absl::Status File::Attempt(Work work, bool asks_server) {
  // Asking afterwards also catches a writer that starts in the middle of the work.
  if (const std::shared_ptr<Snapshot> kept = Kept()) {
    const bool is_far = kept->traits().requests_in_flight > 0;
    absl::Status status;
    absl::StatusOr<bool> is_current = false;
    if (is_far && !asks_server) {
      status = work(kept);
      is_current = true;
    } else if (is_far && !kept->version().empty()) {
      // A handle gives only its own version, so the two can share a round trip.
      IXFORM_RETURN_IF_ERROR(ParallelFor(2, 2, [&](Index i) {
        if (i == 0) status = work(kept);
        if (i == 1) is_current = IsCurrent(*kept);
        return absl::OkStatus();
      }));
    } else if (!kept->version().empty()) {
      status = work(kept);
      is_current = IsCurrent(*kept);
    }
    if (absl::IsCancelled(status)) return status;
    IXFORM_RETURN_IF_ERROR(is_current.status());
    if (*is_current && !absl::IsAborted(status)) return status;
    Close();
  }
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const absl::StatusOr<std::shared_ptr<Snapshot>> opened = OpenSnapshot();
    if (absl::IsAborted(opened.status())) continue;
    IXFORM_RETURN_IF_ERROR(opened.status());
    const std::shared_ptr<Snapshot>& snapshot = *opened;
    Keep(snapshot);
    const absl::Status status = work(snapshot);
    if (absl::IsAborted(status)) continue;
    if (absl::IsCancelled(status) || HasHeld(*snapshot, status)) return status;
  }
  return absl::AbortedError("the file keeps changing while it is read");
}

absl::StatusOr<std::shared_ptr<Snapshot>> File::OpenSnapshot() const {
  if (is_local()) return Snapshot::OfLocalFile(location_);
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> handle,
                          store_->Open(key_, {0, BlockCache::kFirstBytes}));
  if (!handle) return absl::NotFoundError("the file is missing");
  return Snapshot::OfObject(std::move(handle), store_->traits());
}

// A handle of a store gives only its own version, and a SWMR writer leaves whole what has been
// read.
bool File::HasHeld(const Snapshot& snapshot, const absl::Status& outcome) const {
  return !is_local() || (outcome.ok() && snapshot.has_swmr_writer()) ||
         IsCurrent(snapshot).value_or(false);
}

absl::StatusOr<bool> File::IsCurrent(const Snapshot& snapshot) const {
  if (is_local()) {
    const absl::StatusOr<FileStamp> stamp = FileStamp::Of(location_);
    return stamp.ok() && *stamp == snapshot.stamp();
  }
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle, store_->Open(key_, {0, 1}));
  return handle && handle->version() == snapshot.version();
}

std::shared_ptr<Snapshot> File::Kept() {
  OpenFiles& open = OpenFiles::Get();
  const std::scoped_lock lock(open.mutex);
  last_use_ = ++open.uses;
  return snapshot_;
}

// Snapshots are dropped after the mutex is released, since closing one takes the library's lock.
void File::Keep(std::shared_ptr<Snapshot> snapshot) {
  std::shared_ptr<Snapshot> evicted;
  OpenFiles& open = OpenFiles::Get();
  const std::scoped_lock lock(open.mutex);
  std::erase(open.files, this);
  if (snapshot) open.files.push_back(this);
  snapshot_.swap(snapshot);
  last_use_ = ++open.uses;
  if (open.files.size() > kMostOpenFiles) {
    const auto oldest = std::ranges::min_element(open.files, {}, &File::last_use_);
    evicted = std::move((*oldest)->snapshot_);
    open.files.erase(oldest);
  }
}

void File::CloseAt(std::string_view location) {
  const std::string inside = absl::StrCat(location, "/");
  std::vector<std::shared_ptr<Snapshot>> closed;
  closed.reserve(kMostOpenFiles);
  OpenFiles& open = OpenFiles::Get();
  const std::scoped_lock lock(open.mutex);
  for (File* file : open.files) {
    if (inside.starts_with(file->location_ + "/")) closed.push_back(std::move(file->snapshot_));
  }
  std::erase_if(open.files, [](const File* file) { return file->snapshot_ == nullptr; });
}

absl::StatusOr<std::shared_ptr<File>> File::Beside(const std::string& name,
                                                   const Context& context) const {
  if (is_local()) {
    IXFORM_ASSIGN_OR_RETURN(std::string path, FindLocal(location_, name, context));
    return std::make_shared<File>(std::move(path));
  }
  const fs::path named = name;
  const fs::path relative = named.is_absolute() ? named.filename() : named.lexically_normal();
  if (!CheckKey(relative.string()).ok()) {
    return Error(absl::StatusCode::kPermissionDenied, "its data is in ", name,
                 ", outside the file's folder");
  }
  auto file = std::make_shared<File>(store_, (fs::path(key_).parent_path() / relative).string());
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> handle,
                          store_->Open(file->key_, {0, BlockCache::kFirstBytes}));
  if (!handle)
    return Error(absl::StatusCode::kNotFound, "its data is in ", name, ", which is missing");
  IXFORM_RETURN_IF_ERROR(At(file->Adopt(std::move(handle)), file->location()));
  return file;
}

}  // namespace ixform::internal::hdf5
