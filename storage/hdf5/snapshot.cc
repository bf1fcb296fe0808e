#include "ixform/storage/hdf5/snapshot.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

constexpr size_t kMostObjects = 8;
constexpr size_t kMostChunksInTables = size_t{1} << 18;

// Superblocks from version 3 on have a flag for it.
absl::StatusOr<bool> HasSwmrWriter(const Handle& file, Index superblock) {
  std::array<std::byte, 12> start{};
  if (file.size() - superblock < std::ssize(start)) return DataLoss("the file is truncated");
  IXFORM_RETURN_IF_ERROR(file.Read({{superblock, absl::MakeSpan(start)}}));
  return start[8] >= std::byte{3} && (start[11] & std::byte{4}) != std::byte{0};
}

}  // namespace

std::optional<Index> FindSuperblock(const Handle& file) {
  std::string seen(8, '\0');
  for (Index offset = 0; offset + 8 <= file.size(); offset = std::max<Index>(512, 2 * offset)) {
    if (file.Read({{offset, AsMutableBytes(seen)}}).ok() && seen == "\x89HDF\r\n\x1a\n")
      return offset;
  }
  return std::nullopt;
}

absl::StatusOr<std::shared_ptr<Snapshot>> Snapshot::OfLocalFile(const std::string& path) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  IXFORM_ASSIGN_OR_RETURN(snapshot->bytes_, AdoptFile(descriptor));
  IXFORM_ASSIGN_OR_RETURN(snapshot->stamp_, FileStamp::Of(descriptor));
  if (static_cast<Index>(snapshot->stamp_->size) == snapshot->bytes_->size() &&
      snapshot->stamp_->IsSettled()) {
    snapshot->version_ = snapshot->stamp_->ToString();
  }
  snapshot->image_->descriptor = descriptor;
  IXFORM_RETURN_IF_ERROR(snapshot->Open(path));
  return snapshot;
}

absl::StatusOr<std::shared_ptr<Snapshot>> Snapshot::OfObject(std::shared_ptr<const Handle> handle,
                                                             const Store::Traits& traits) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot);
  snapshot->version_ = handle->version();
  snapshot->image_->blocks.emplace(handle->size());
  snapshot->bytes_ = std::move(handle);
  snapshot->traits_ = traits;
  IXFORM_RETURN_IF_ERROR(snapshot->Open("/object"));
  return snapshot;
}

absl::Status Snapshot::Open(const std::string& name) {
  const std::optional<Index> superblock = FindSuperblock(*bytes_);
  if (!superblock) {
    // A read that failed explains more than a signature that was not seen.
    std::byte first{};
    if (bytes_->size() > 0) IXFORM_RETURN_IF_ERROR(bytes_->Read({{0, {&first, 1}}}));
    return DataLoss("it is not an HDF5 file");
  }
  has_user_block_ = *superblock > 0;
  IXFORM_ASSIGN_OR_RETURN(has_swmr_writer_, HasSwmrWriter(*bytes_, *superblock));
  image_->size = bytes_->size();
  return Run([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(file_, OpenImage(image_, name, has_swmr_writer_));
    return absl::OkStatus();
  });
}

Snapshot::~Snapshot() {
  const Lock lock;
  objects_.clear();
  file_ = Id();
}

absl::Status Snapshot::Run(absl::FunctionRef<absl::Status()> work) {
  return RunEach(1, [&](Index) { return work(); });
}

absl::Status Snapshot::RunEach(Index count, absl::FunctionRef<absl::Status(Index)> work) {
  std::optional<BlockCache>& blocks = image_->blocks;
  std::vector<Index> pending(count);
  std::iota(pending.begin(), pending.end(), 0);
  BlockCache::Pins pins;
  while (!pending.empty()) {
    std::vector<BlockCache::Stretch> wanted;
    {
      const Lock lock;
      for (const Index i : std::exchange(pending, {})) {
        const Index misses = blocks ? blocks->misses() : 0;
        image_->error = absl::OkStatus();
        const absl::Status status = work(i);
        if (blocks && blocks->misses() != misses) {
          // What was concluded from a failed read may be wrong, even where the work went on.
          dimensions_ = {};
          pending.push_back(i);
        } else if (!status.ok()) {
          return image_->error.ok() ? status : image_->error;
        }
      }
      if (!pending.empty()) wanted = blocks->TakeWanted();
    }
    if (!pending.empty()) IXFORM_RETURN_IF_ERROR(Fetch(wanted, pins));
  }
  return absl::OkStatus();
}

absl::Status Snapshot::Fetch(std::vector<BlockCache::Stretch>& wanted, BlockCache::Pins& pins) {
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(wanted), std::max(1, traits_.requests_in_flight), [&](Index i) {
        return bytes_->Read({{wanted[i].offset, AsMutableBytes(wanted[i].bytes)}});
      }));
  const Lock lock;
  for (const BlockCache::Stretch& stretch : wanted) image_->blocks->Insert(stretch, pins);
  image_->blocks->Trim();
  return absl::OkStatus();
}

absl::StatusOr<hid_t> Snapshot::Object(const std::string& path) {
  const auto kept =
      std::ranges::find(objects_, path, [](auto& entry) -> auto& { return entry.first; });
  if (kept != objects_.end()) {
    objects_.splice(objects_.begin(), objects_, kept);
    return *kept->second;
  }
  static const hid_t access = [] {
    const hid_t properties = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_efile_prefix(properties, "${ORIGIN}");
    return properties;
  }();
  Id object(H5Oopen(*file_, path.empty() ? "/" : path.c_str(), access));
  if (!object.ok()) return LastError("open it");
  if (objects_.size() == kMostObjects) objects_.pop_back();
  return *objects_.emplace_front(path, std::move(object)).second;
}

std::shared_ptr<const ChunkTable> Snapshot::FindTable(const std::string& path) const {
  const auto found = tables_.find(path);
  return found == tables_.end() ? nullptr : found->second;
}

void Snapshot::KeepTable(const std::string& path, std::shared_ptr<const ChunkTable> table) {
  const size_t size = table->size() + 1;
  if (size > kMostChunksInTables) return;
  if (chunks_in_tables_ + size > kMostChunksInTables) {
    tables_.clear();
    chunks_in_tables_ = 0;
  }
  chunks_in_tables_ += size;
  tables_[path] = std::move(table);
}

}  // namespace ixform::internal::hdf5
