#include "ixform/storage/hdf5/file.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr ByteRange kFirstBlocks{0, BlockCache::kFirstBytes};

LruCache<Snapshot>& OpenFiles() {
  static auto* const files = new LruCache<Snapshot>(kMostOpenFiles);
  return *files;
}

}  // namespace

File::File(ixform::File place)
    : place_(std::move(place)), key_among_open_(absl::StrCat(reinterpret_cast<uintptr_t>(this))) {}

absl::Status File::Adopt(std::shared_ptr<const Handle> handle) {
  const absl::StatusOr<std::shared_ptr<Snapshot>> snapshot =
      Snapshot::Of(std::move(handle), place_.store()->traits());
  if (snapshot.ok()) OpenFiles().Put(key_among_open_, *snapshot, 1);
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
  if (const std::shared_ptr<Snapshot> kept = OpenFiles().Find(key_among_open_)) {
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
  return Retry([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Snapshot> snapshot, OpenSnapshot());
    OpenFiles().Put(key_among_open_, snapshot, 1);
    absl::Status status = work(snapshot);
    if (absl::IsCancelled(status) || HasHeld(*snapshot, status)) return status;
    return absl::AbortedError("the file keeps changing while it is read");
  });
}

absl::StatusOr<std::shared_ptr<Snapshot>> File::OpenSnapshot() const {
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> handle,
                          place_.store()->Open(place_.key(), kFirstBlocks));
  if (!handle) return absl::NotFoundError("the file is gone");
  return Snapshot::Of(std::move(handle), place_.store()->traits());
}

// Only a disk lets a file change under a handle, and a SWMR writer leaves whole what has been read.
bool File::HasHeld(const Snapshot& snapshot, const absl::Status& outcome) const {
  return !snapshot.bytes().internal_is_near() || snapshot.bytes().version().empty() ||
         (outcome.ok() && snapshot.has_swmr_writer()) || IsCurrent(snapshot).value_or(false);
}

absl::StatusOr<bool> File::IsCurrent(const Snapshot& snapshot) const {
  IXFORM_ASSIGN_OR_RETURN(const auto version, place_.store()->FindVersion(place_.key()));
  return version == snapshot.bytes().version();
}

void File::Close() { OpenFiles().Erase(key_among_open_); }

// It looks beside both a symbolic link and its target, and takes an absolute name that leads
// nowhere for a file that was moved along with this one.
absl::StatusOr<OpenedFile> File::Beside(const std::string& name, const Context& context) const {
  std::error_code error;
  const bool is_on_disk = location().starts_with('/') && fs::exists(location(), error);
  std::vector<ixform::File> homes = {place_};
  if (is_on_disk && fs::is_symlink(location(), error)) {
    IXFORM_ASSIGN_OR_RETURN(ixform::File target,
                            ixform::File::At(fs::canonical(location(), error).native(), context));
    homes.push_back(std::move(target));
  }
  std::vector<fs::path> paths = {name};
  if (paths[0].is_absolute()) paths.push_back(paths[0].filename());

  for (const fs::path& path : paths) {
    absl::Status refusal;
    for (const ixform::File& home : homes) {
      const absl::StatusOr<ixform::File> file = home.Beside(path.native(), context);
      absl::StatusOr<OpenedFile> opened = file.ok() ? file->Open(kFirstBlocks) : file.status();
      if (absl::IsNotFound(opened.status())) continue;
      if (!absl::IsPermissionDenied(opened.status())) return opened;
      const bool may_exist = is_on_disk && IsLocal(path.native())
                                 ? fs::exists(fs::path(home.location()).parent_path() / path, error)
                                 : path.is_relative();
      if (may_exist) refusal = opened.status();
    }
    IXFORM_RETURN_IF_ERROR(refusal);
  }
  return Error(absl::StatusCode::kNotFound, "its data is in ", RedactUrl(name),
               ", which is missing");
}

}  // namespace ixform::internal::hdf5
