#include "ixform/storage/zip.h"

#include <atomic>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/storage/zip/entry.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// One version of a zip file. It notes when a read finds that version gone.
class Archive : public Handle {
 public:
  static absl::StatusOr<std::shared_ptr<const Archive>> Open(const std::string& identity,
                                                             std::shared_ptr<const Handle> file) {
    constexpr Index kMostKeptEntries = 500'000;
    static auto* const directories = new SharedByVersion<ZipDirectory>(
        kMostKeptEntries, [](const ZipDirectory& entries) -> Index { return std::ssize(entries); });
    const auto parse = [&]() -> absl::StatusOr<std::shared_ptr<const ZipDirectory>> {
      IXFORM_ASSIGN_OR_RETURN(ZipDirectory directory, ReadZipDirectory(*file));
      return std::make_shared<const ZipDirectory>(std::move(directory));
    };
    auto archive = std::make_shared<Archive>();
    IXFORM_ASSIGN_OR_RETURN(archive->directory_, directories->Get(identity, *file, parse));
    archive->file_ = std::move(file);
    return archive;
  }

  const ZipDirectory& directory() const { return *directory_; }
  bool is_stale() const { return is_stale_; }

  Index size() const override { return file_->size(); }
  std::string version() const override { return file_->version(); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    absl::Status status = file_->Read(requests);
    if (absl::IsAborted(status)) is_stale_ = true;
    return status;
  }

 private:
  std::shared_ptr<const Handle> file_;
  std::shared_ptr<const ZipDirectory> directory_;
  mutable std::atomic<bool> is_stale_ = false;
};

// Where a zip file is. A local one has no store.
struct ZipPlace {
  std::string location;
  std::string identity;
  std::shared_ptr<const Store> store;
  std::string key;
};

class ZipStore : public Store {
 public:
  ZipStore(ZipPlace place, std::shared_ptr<const Archive> archive)
      : place_(std::move(place)), archive_(std::move(archive)) {}

  std::string location() const override { return place_.location; }
  std::string identity() const override { return place_.identity; }

  Traits traits() const override {
    Traits traits = place_.store ? place_.store->traits() : Traits();
    traits.writable = false;
    return traits;
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    IXFORM_RETURN_IF_ERROR(CheckKey(key));
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Archive> archive, Current());
    const auto found = archive->directory().find(key);
    if (found == archive->directory().end()) return nullptr;
    // On a disk, reading ahead would only add a copy.
    return OpenZipEntry(archive, found->second, place_.store ? first_read : ByteRange());
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Archive> archive, Current());
    return ListSorted(archive->directory(), folder);
  }

 private:
  std::shared_ptr<const Archive> Latest() const {
    const std::scoped_lock lock(mutex_);
    return archive_;
  }

  absl::StatusOr<std::shared_ptr<const Archive>> Current() const {
    if (std::shared_ptr<const Archive> archive = Latest(); !place_.store || !archive->is_stale()) {
      return archive;
    }
    IXFORM_RETURN_IF_ERROR(
        reopening_.Hold([this] { return Latest()->is_stale() ? Reopen() : absl::OkStatus(); }));
    return Latest();
  }

  absl::Status Reopen() const {
    constexpr Index kTailBytes = Index{128} << 10;
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> file,
                            place_.store->Open(place_.key, {-kTailBytes, kTailBytes}));
    if (!file) return DataLoss("the zip file is gone");
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Archive> archive,
                            Archive::Open(place_.identity, std::move(file)));
    const std::scoped_lock lock(mutex_);
    archive_.swap(archive);
    return absl::OkStatus();
  }

  const ZipPlace place_;
  mutable IoLock reopening_;
  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const Archive> archive_;
};

bool IsZip(const Handle& file) {
  std::string start(2, '\0');
  return file.size() >= 2 && file.Read({{0, AsMutableBytes(start)}}).ok() && start == "PK";
}

absl::StatusOr<std::shared_ptr<Store>> OpenZip(const OpenedFile& file, const Context& /*context*/) {
  if (file.handle->internal_descriptor() >= 0) return OpenZipStore(file.location());
  ZipPlace place{file.location(), file.identity(), file.store(), file.key()};
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Archive> archive,
                          Archive::Open(place.identity, file.handle));
  return std::make_shared<ZipStore>(std::move(place), std::move(archive));
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::shared_ptr<Store>> OpenZipStore(const std::string& file) {
  using internal::Archive;
  return internal::NoThrow([&]() -> absl::StatusOr<std::shared_ptr<Store>> {
    // The views of one file share a descriptor, which closes with the last of them.
    static auto* const archives =
        new internal::SharedByVersion<Archive>(0, [](const Archive&) -> Index { return 1; });
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const Handle> handle, internal::OpenFile(file));
    const auto open = [&] { return internal::At(Archive::Open(file, handle), file); };
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Archive> archive,
                            archives->Get(file, *handle, open));
    return std::make_shared<internal::ZipStore>(internal::ZipPlace{file, file}, std::move(archive));
  });
}

void AddZip(Context& context) {
  context.AddFormat("zip", {.recognizes = internal::IsZip,
                            .endings = {".zip", ".npz"},
                            .open_archive = internal::OpenZip});
}

}  // namespace ixform
