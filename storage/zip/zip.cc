#include "ixform/storage/zip.h"

#include <atomic>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/context/followed_file.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/shared_by_version.h"
#include "ixform/storage/zip/entry.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr Index kTailBytes = Index{128} << 10;

// It notes when a read finds its version gone.
class WatchedHandle : public Handle {
 public:
  explicit WatchedHandle(std::shared_ptr<const Handle> file) : file_(std::move(file)) {}

  bool is_stale() const { return is_stale_; }

  Index size() const override { return file_->size(); }
  std::string version() const override { return file_->version(); }
  bool is_settled() const override { return file_->is_settled(); }
  bool internal_is_near() const override { return file_->internal_is_near(); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    absl::Status status = file_->Read(requests);
    if (absl::IsAborted(status)) is_stale_ = true;
    return status;
  }

 private:
  const std::shared_ptr<const Handle> file_;
  mutable std::atomic<bool> is_stale_ = false;
};

struct Archive {
  static absl::StatusOr<Archive> Read(const OpenedFile& file) {
    constexpr Index kMostKeptEntries = 500'000;
    static auto* const directories = new SharedByVersion<ZipDirectory>(
        kMostKeptEntries, [](const ZipDirectory& entries) -> Index { return std::ssize(entries); });
    const auto parse = [&]() -> absl::StatusOr<std::shared_ptr<const ZipDirectory>> {
      IXFORM_ASSIGN_OR_RETURN(ZipDirectory directory, ReadZipDirectory(*file.handle));
      return std::make_shared<const ZipDirectory>(std::move(directory));
    };
    Archive archive;
    IXFORM_ASSIGN_OR_RETURN(archive.directory,
                            directories->Get(file.identity(), *file.handle, parse));
    if (!file.handle->internal_is_near()) {
      archive.kept = std::make_shared<WatchedHandle>(file.handle);
    }
    return archive;
  }

  std::shared_ptr<const ZipDirectory> directory;

  // Null for a local file, which may be rewritten under a handle, and so is opened for each entry.
  std::shared_ptr<const WatchedHandle> kept;
};

class ZipStore : public Store {
 public:
  explicit ZipStore(const File& file)
      : zip_(file, Archive::Read, {-kTailBytes, kTailBytes}), identity_(file.identity()) {}
  ~ZipStore() override { ForgetInflated(identity_); }

  absl::Status Initialize(const OpenedFile& file) { return zip_.Adopt(file).status(); }

  std::string location() const override { return zip_.file().location(); }
  std::string identity() const override { return identity_; }

  Traits traits() const override {
    Traits traits = zip_.file().store()->traits();
    traits.writable = false;
    return traits;
  }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override {
    IXFORM_RETURN_IF_ERROR(CheckKey(key));
    return Retry([&] { return OpenOnce(key, first_read); });
  }

  absl::StatusOr<std::optional<std::string>> FindVersion(std::string_view key) const override {
    IXFORM_ASSIGN_OR_RETURN(const auto archive, zip_.Current());
    const auto found = archive->contents.directory->find(key);
    if (found == archive->contents.directory->end()) return std::nullopt;
    return VersionOfEntry(archive->version, found->second);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    FollowedFile<Archive>::Shared archive = zip_.Last();
    if (!archive->contents.kept) {
      IXFORM_ASSIGN_OR_RETURN(archive, zip_.Current());
    }
    return ListSorted(*archive->contents.directory, folder);
  }

 private:
  absl::StatusOr<std::unique_ptr<Handle>> OpenOnce(std::string_view key,
                                                   ByteRange first_read) const {
    FollowedFile<Archive>::Shared archive = zip_.Last();
    if (!archive->contents.kept) {
      IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, zip_.Open());
      IXFORM_ASSIGN_OR_RETURN(archive, zip_.Adopt(opened));
      // On a disk, reading ahead would only add a copy.
      return OpenEntry(archive->contents, opened.handle, key, {});
    }
    if (archive->contents.kept->is_stale()) IXFORM_RETURN_IF_ERROR(zip_.Replace(archive).status());
    return zip_.OpenKey([&](const FollowedFile<Archive>::Shared& current) {
      const std::shared_ptr<const Handle> kept = current->contents.kept;
      return kept ? OpenEntry(current->contents, kept, key, first_read) : OpenOnce(key, first_read);
    });
  }

  absl::StatusOr<std::unique_ptr<Handle>> OpenEntry(const Archive& archive,
                                                    std::shared_ptr<const Handle> file,
                                                    std::string_view key,
                                                    ByteRange first_read) const {
    const auto found = archive.directory->find(key);
    if (found == archive.directory->end()) return nullptr;
    return OpenZipEntry(std::move(file), found->second, first_read, identity_);
  }

  const FollowedFile<Archive> zip_;
  const std::string identity_;
};

bool IsZip(const Handle& file) {
  std::string start(2, '\0');
  return file.size() >= 2 && file.Read({{0, AsMutableBytes(start)}}).ok() && start == "PK";
}

absl::StatusOr<std::shared_ptr<Store>> OpenZip(const OpenedFile& file, const Context& /*context*/) {
  auto store = std::make_shared<ZipStore>(file);
  IXFORM_RETURN_IF_ERROR(store->Initialize(file));
  return store;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::shared_ptr<Store>> OpenZipStore(const std::string& file,
                                                    const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<std::shared_ptr<Store>> {
    IXFORM_ASSIGN_OR_RETURN(const File named, File::At(file, context));
    IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened,
                            named.Open({-internal::kTailBytes, internal::kTailBytes}));
    return internal::At(internal::OpenZip(opened, context), named.location());
  });
}

void AddZip(Context& context) {
  context.AddFormat("zip", {.recognizes = internal::IsZip,
                            .endings = {".zip", ".npz"},
                            .open_archive = internal::OpenZip});
}

}  // namespace ixform
