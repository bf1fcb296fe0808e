#include "ixform/storage/hdf5/snapshot.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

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

absl::StatusOr<std::shared_ptr<Snapshot>> Snapshot::Of(std::shared_ptr<const Handle> handle,
                                                       const Store::Traits& traits) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot);
  snapshot->version_ = handle->settled_version();
  snapshot->image_->descriptor = handle->internal_descriptor();
  if (handle->internal_descriptor() < 0) snapshot->image_->blocks.emplace(handle->size());
  snapshot->bytes_ = std::move(handle);
  snapshot->traits_ = traits;
  IXFORM_RETURN_IF_ERROR(snapshot->Open());
  return snapshot;
}

absl::Status Snapshot::Open() {
  const std::optional<Index> superblock = FindSuperblock(*bytes_);
  if (!superblock) {
    // A read that failed explains more than a signature that was not seen.
    std::byte first{};
    if (bytes_->size() > 0) IXFORM_RETURN_IF_ERROR(bytes_->Read({{0, {&first, 1}}}));
    return DataLoss("it is not an HDF5 file");
  }
  addressing_.base = *superblock;
  IXFORM_ASSIGN_OR_RETURN(has_swmr_writer_, HasSwmrWriter(*bytes_, *superblock));
  image_->size = bytes_->size();
  return Run([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(file_, OpenImage(image_, has_swmr_writer_));
    size_t address_size = 0;
    size_t length_size = 0;
    if (H5Pget_sizes(*Id(H5Fget_create_plist(*file_)), &address_size, &length_size) < 0) {
      return LastError("describe the file");
    }
    addressing_.address_size = static_cast<Index>(address_size);
    addressing_.length_size = static_cast<Index>(length_size);
    return absl::OkStatus();
  });
}

Snapshot::~Snapshot() {
  const Lock lock;
  objects_.ErasePrefix("");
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
  if (const std::shared_ptr<Id> kept = objects_.Find(path)) return **kept;
  const auto object =
      std::make_shared<Id>(H5Oopen(*file_, path.empty() ? "/" : path.c_str(), H5P_DEFAULT));
  if (!object->ok()) return LastError("open it");
  objects_.Put(path, object, 1);
  return **object;
}

}  // namespace ixform::internal::hdf5
