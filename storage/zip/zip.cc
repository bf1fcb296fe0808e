#include "ixform/storage/zip.h"

#include <zip.h>

#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/node.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// Lets libzip read with a position of its own, which no other thread or forked process can move.
struct Cursor {
  static zip_int64_t Serve(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& self = *static_cast<Cursor*>(state);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = self.file.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        length = std::min<zip_uint64_t>(length, self.file.size() - self.position);
        if (!self.file.Read({{self.position, {static_cast<std::byte*>(data), length}}}).ok())
          return -1;
        self.position += static_cast<Index>(length);
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t position =
            zip_source_seek_compute_offset(self.position, self.file.size(), data, length, nullptr);
        if (position >= 0) self.position = position;
        return position < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
        return self.position;
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_READ, .sys_err = EIO};
        return zip_error_to_data(&error, data, length);
      }
      case ZIP_SOURCE_OPEN:
        return self.position = 0;
      case ZIP_SOURCE_FREE:
        delete &self;
        return 0;
      default:
        return 0;
    }
  }

  const Handle& file;
  Index position = 0;
};

class ZipStore : public Store {
 public:
  ZipStore(std::string path, std::unique_ptr<Handle> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  absl::Status ReadDirectory() {
    return WithArchive([&](zip_t* archive) {
      for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
        zip_stat_t entry;
        if (zip_stat_index(archive, i, 0, &entry) != 0) return DataLoss(zip_strerror(archive));
        // Windows tools write backslashes. Of two entries with one name, the later is the newer.
        std::string name(absl::StripPrefix(entry.name, "./"));
        std::ranges::replace(name, '\\', '/');
        if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) {
          entries_[name] = {i,
                            static_cast<Index>(std::min<zip_uint64_t>(entry.size, kMaxFiniteIndex)),
                            entry.comp_method == ZIP_CM_STORE};
        }
      }
      return absl::OkStatus();
    });
  }

  std::string location() const override { return path_; }

  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange /*first_read*/) const override {
    IXFORM_RETURN_IF_ERROR(CheckKey(key));
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    return std::make_unique<EntryHandle>(*this, found->second);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return ListSorted(entries_, folder);
  }

 private:
  struct Entry {
    zip_int64_t number;
    Index size;
    bool is_stored;
  };

  class EntryHandle : public Handle {
   public:
    EntryHandle(const ZipStore& store, Entry entry) : store_(store), entry_(entry) {}

    Index size() const override { return entry_.size; }

    // A compressed entry has no random access, so it is inflated once and kept.
    absl::Status Read(absl::Span<const ReadRequest> requests) const override {
      const bool wants_all = requests.size() == 1 && std::ssize(requests[0].into) == entry_.size;
      if (entry_.is_stored || wants_all) return store_.ReadEntry(entry_, requests);
      std::call_once(inflate_, [&] {
        if (entry_.size > kMaxChunkBytes) {
          status_ = DataLoss("the entry inflates past the limit of ", kMaxChunkBytes, " bytes");
          return;
        }
        inflated_.resize(entry_.size);
        status_ = store_.ReadEntry(entry_, {{0, AsMutableBytes(inflated_)}});
      });
      return status_.ok() ? MemoryHandle(AsBytes(inflated_)).Read(requests) : status_;
    }

   private:
    const ZipStore& store_;
    const Entry entry_;
    mutable std::once_flag inflate_;
    mutable std::string inflated_;
    mutable absl::Status status_;
  };

  absl::Status ReadEntry(const Entry& entry, absl::Span<const ReadRequest> requests) const {
    return WithArchive([&](zip_t* archive) {
      zip_file_t* file = zip_fopen_index(archive, entry.number, 0);
      if (file == nullptr) return DataLoss("zip: ", zip_strerror(archive));
      const absl::Cleanup closer = [file] { zip_fclose(file); };
      for (const auto& [offset, into] : requests) {
        const bool placed = !entry.is_stored || zip_fseek(file, offset, SEEK_SET) == 0;
        // Reading past the end of a whole entry is what makes libzip verify its checksum.
        char extra = 0;
        if (!placed || zip_fread(file, into.data(), into.size()) != std::ssize(into) ||
            (std::ssize(into) == entry.size && zip_fread(file, &extra, 1) != 0)) {
          return DataLoss("zip: the entry is damaged (", zip_file_strerror(file), ")");
        }
      }
      return absl::OkStatus();
    });
  }

  // An archive serves one thread at a time, so there are as many as there have been readers at
  // once.
  absl::Status WithArchive(absl::FunctionRef<absl::Status(zip_t*)> use) const {
    Archive archive(nullptr, zip_discard);
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      archive = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!archive) {
      zip_error_t error;
      zip_error_init(&error);
      const absl::Cleanup finish = [&error] { zip_error_fini(&error); };
      zip_source_t* source = zip_source_function_create(Cursor::Serve, new Cursor{*file_}, &error);
      archive.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
      if (!archive) {
        zip_source_free(source);
        return DataLoss("zip: ", zip_error_strerror(&error));
      }
    }
    IXFORM_RETURN_IF_ERROR(use(archive.get()));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(archive));
    return absl::OkStatus();
  }

  const std::string path_;
  const std::unique_ptr<Handle> file_;
  std::map<std::string, Entry, std::less<>> entries_;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<Archive> idle_;
};

bool IsZip(const Handle& file) {
  std::string start(2, '\0');
  return file.size() >= 2 && file.Read({{0, AsMutableBytes(start)}}).ok() && start == "PK";
}

absl::StatusOr<Node> OpenInZip(const std::string& file, const std::string& inner,
                               const Context& context, const OpenOptions& options) {
  if (options.writable)
    return absl::FailedPreconditionError(
        absl::StrCat(file, " is read-only: zip files cannot be written"));
  IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store, OpenZipStore(file));
  const auto open_at = [&](const std::string& path) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(store, path));
    return OpenZarr(place, context, /*writable=*/false);
  };
  absl::StatusOr<Node> node = open_at(inner);
  if (!absl::IsNotFound(node.status())) return node;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> top, store->List(""));
  return top.size() == 1 && top[0].ends_with('/') ? open_at(top[0] + inner) : node;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::shared_ptr<Store>> OpenZipStore(const std::string& file) {
  return internal::NoThrow([&]() -> absl::StatusOr<std::shared_ptr<Store>> {
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Handle> handle, internal::OpenFile(file));
    auto store = std::make_shared<internal::ZipStore>(file, std::move(handle));
    IXFORM_RETURN_IF_ERROR(internal::At(store->ReadDirectory(), file));
    return store;
  });
}

void AddZip(Context& context) { context.AddFormat("zip", {internal::IsZip, internal::OpenInZip}); }

}  // namespace ixform
