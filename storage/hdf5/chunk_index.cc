#include "ixform/storage/hdf5/chunk_index.h"

#include <algorithm>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/limits.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// Listing a chunk costs far less than looking one up, but it means listing them all.
constexpr Index kListedForEachLookup = 64;

struct Listing {
  const Layout& layout;
  RankVector<Index> counts;
  ChunkTable& table;
};

int NoteChunk(const hsize_t* offset, unsigned skipped_filters, haddr_t address, hsize_t size,
              void* state) {
  const Listing& listing = *static_cast<Listing*>(state);
  Index number = 0;
  for (size_t d = 0; d < listing.layout.rank; ++d) {
    const hsize_t index = offset[d] / listing.layout.chunk_shape[d];
    if (index >= static_cast<hsize_t>(listing.counts[d])) return H5_ITER_CONT;
    number = number * listing.counts[d] + static_cast<Index>(index);
  }
  if (address > kMaxFiniteIndex || size > kMaxFiniteIndex || size == 0) return H5_ITER_ERROR;
  const auto note = [&] {
    listing.table[number] = {{static_cast<Index>(address), static_cast<Index>(size)},
                             skipped_filters};
    return absl::OkStatus();
  };
  return NoThrow(note).ok() ? H5_ITER_CONT : H5_ITER_ERROR;
}

// Asking for the size fails alike for an absent chunk and for a damaged index. H5Dread tells them
// apart.
absl::Status CheckAbsent(hid_t dataset, const Layout& layout, const Sizes& origin) {
  const Id in_file(H5Dget_space(dataset));
  H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, origin.data(), nullptr,
                      Sizes(origin.size(), 1).data(), nullptr);
  const Id type = DecodeType(layout.memory_type);
  const Buffer element(static_cast<Index>(H5Tget_size(*type)));
  std::ranges::fill(element.span(), std::byte{0});
  const Id in_memory(H5Screate(H5S_SCALAR));
  if (H5Dread(dataset, *type, *in_memory, *in_file, H5P_DEFAULT, element.data()) < 0)
    return LastError("find it");
  if (layout.has_text()) H5Treclaim(*type, *in_memory, H5P_DEFAULT, element.data());
  return absl::OkStatus();
}

}  // namespace

RankVector<Index> CountChunks(const Layout& layout) {
  RankVector<Index> counts;
  for (size_t d = 0; d < layout.shape.size(); ++d)
    counts.push_back(CeilDiv(layout.shape[d], layout.chunk_shape[d]));
  return counts;
}

// H5Dget_chunk_info_by_coord walks the whole index. Reading the chunk searches it, so this does
// that, and has the driver note the range in place of reading it.
absl::StatusOr<ChunkPlace> LookUpChunk(Snapshot& file, const std::string& path,
                                       const Layout& layout, IndexSpan origin) {
  IXFORM_ASSIGN_OR_RETURN(const hid_t dataset, file.Object(path));
  const Sizes offset = ToSizes(origin);
  hsize_t size = 0;
  ChunkPlace place;
  if (H5Dget_chunk_storage_size(dataset, offset.data(), &size) < 0 || size == 0) {
    IXFORM_RETURN_IF_ERROR(file.image().error);
    IXFORM_RETURN_IF_ERROR(CheckAbsent(dataset, layout, offset));
    return place;
  }
  const Index most =
      MaxEncodedBytes(SaturatingProduct(layout.chunk_shape, layout.dtype.item_size()));
  if (size > static_cast<hsize_t>(most))
    return DataLoss("it has ", size, " bytes, far more than its shape needs");
  const Buffer untouched(static_cast<Index>(size));
  file.image().located = &place.range;
#if H5_VERSION_GE(2, 0, 0)
  size_t capacity = size;
  const herr_t result = H5Dread_chunk2(dataset, H5P_DEFAULT, offset.data(), &place.skipped_filters,
                                       untouched.data(), &capacity);
#else
  const herr_t result =
      H5Dread_chunk(dataset, H5P_DEFAULT, offset.data(), &place.skipped_filters, untouched.data());
#endif
  file.image().located = nullptr;
  if (result < 0) return LastError("find it");
  if (place.range.size != static_cast<Index>(size))
    return absl::InternalError("libhdf5 did not say where it is");
  return place;
}

absl::StatusOr<std::shared_ptr<const ChunkTable>> TableFor(Snapshot& file, const std::string& path,
                                                           const Layout& layout, Index count) {
  if (std::shared_ptr<const ChunkTable> kept = file.tables().Find(path)) return kept;
  // Versions of the library differ on whether the addresses include a user block. From a store, a
  // listing would fetch the index one node after another.
  const RankVector<Index> counts = CountChunks(layout);
  if (!layout.can_list_chunks || file.addressing().base > 0 || file.image().blocks ||
      SaturatingProduct(counts) / kListedForEachLookup > count) {
    return nullptr;
  }
  IXFORM_ASSIGN_OR_RETURN(const hid_t dataset, file.Object(path));
  auto table = std::make_shared<ChunkTable>();
  Listing listing{layout, counts, *table};
  if (H5Dchunk_iter(dataset, H5P_DEFAULT, NoteChunk, &listing) < 0)
    return LastError("list the chunks");
  file.tables().Put(path, table, std::ssize(*table) + 1);
  return table;
}

}  // namespace ixform::internal::hdf5
