#include "ixform/storage/hdf5/library_source.h"

#include <algorithm>
#include <memory_resource>
#include <new>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/chunked/chunk_queue.h"
#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

// Each string costs an allocation, so few are read beyond those that are wanted.
constexpr Index kSlabBytesOfStrings = Index{16} << 10;

// What a read wants of one chunk, and the box around that once it is read.
struct Box {
  Transfers transfers;  // Counted from the box's first index.
  Sizes origin;
  RankVector<Index> shape;
  Buffer elements;
  std::pmr::monotonic_buffer_resource text;
};

absl::Status FindBox(const ChunkWork& work, const ChunkGrid& grid, const Layout& layout, Box& box) {
  box.transfers = work.Localize();
  RankVector<Index> low(grid.rank(), kMaxFiniteIndex);
  RankVector<Index> high(grid.rank(), 0);
  for (const Transfer& transfer : box.transfers) {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain used, transfer.source.OutputBox());
    for (int d = 0; d < grid.rank(); ++d) {
      low[d] = std::min(low[d], used[d].interval.inclusive_min());
      high[d] = std::max(high[d], used[d].interval.exclusive_max());
    }
  }
  for (size_t d = layout.rank; d < layout.shape.size(); ++d) {
    low[d] = 0;
    high[d] = layout.shape[d];
  }
  box.origin = ToSizes(grid.ChunkOrigin(work.chunk()));
  for (int d = 0; d < grid.rank(); ++d) {
    box.origin[d] += low[d];
    box.shape.push_back(high[d] - low[d]);
    for (Transfer& transfer : box.transfers)
      transfer.source.internal_maps()[d].internal_offset() -= low[d];
  }
  return absl::OkStatus();
}

// The strings of a read that fails halfway are freed with the box too.
void* AllocateText(size_t size, void* text) {
  try {
    return static_cast<std::pmr::memory_resource*>(text)->allocate(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

class LibrarySource final : public Source {
 public:
  LibrarySource(StoredDataset dataset, SourceInfo info, ChunkGrid grid)
      : dataset_(std::move(dataset)),
        layout_(*dataset_.layout),
        info_(std::move(info)),
        grid_(std::move(grid)) {}

  const SourceInfo& info() const override { return info_; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    const std::shared_ptr<Snapshot> file = dataset_.snapshot.lock();
    ChunkQueue queue;
    IXFORM_RETURN_IF_ERROR(queue.Start(transfers, grid_));
    // Several at a time, so that a store is asked for their bytes together.
    const Index chunk_bytes = SaturatingProduct(layout_.chunk_shape, layout_.dtype.item_size());
    const Index together = std::clamp<Index>(dataset_.context.bytes_in_flight() / 2 / chunk_bytes,
                                             1, std::max(file->traits().requests_in_flight, 1));
    for (std::vector<ChunkWork> some; !(some = queue.Take(together)).empty();) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      std::vector<Box> boxes(some.size());
      for (size_t i = 0; i < some.size(); ++i)
        IXFORM_RETURN_IF_ERROR(FindBox(some[i], grid_, layout_, boxes[i]));
      IXFORM_RETURN_IF_ERROR(file->RunEach(std::ssize(some), [&](Index i) {
        const absl::Status status = ReadBox(*file, some[i].chunk(), boxes[i]);
        return layout_.is_chunked ? At(status, "chunk ", Tuple(some[i].chunk())) : status;
      }));
      for (const Box& box : boxes) IXFORM_RETURN_IF_ERROR(Deliver(box));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadBox(Snapshot& file, IndexSpan chunk, Box& box) const {
    IXFORM_ASSIGN_OR_RETURN(const hid_t dataset, file.Object(dataset_.path));
    if (hsize_t size = 0; dataset_.absent_is_error && layout_.is_chunked) {
      H5Dget_chunk_storage_size(dataset, ToSizes(grid_.ChunkOrigin(chunk)).data(), &size);
      if (size == 0) return absl::NotFoundError("it is not stored");
    }
    box.elements = Buffer(SaturatingProduct(box.shape, layout_.dtype.item_size()));
    std::ranges::fill(box.elements.span(), std::byte{0});
    const Sizes shape = ToSizes(IndexSpan(box.shape).first(layout_.rank));
    const Id in_file(H5Dget_space(dataset));
    const Id in_memory(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    if (!shape.empty()) {
      H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, box.origin.data(), nullptr, shape.data(),
                          nullptr);
    }
    const Id transfer(H5Pcreate(H5P_DATASET_XFER));
    H5Pset_vlen_mem_manager(
        *transfer, AllocateText, static_cast<std::pmr::memory_resource*>(&box.text),
        [](void*, void*) {}, nullptr);
    const Id type = DecodeType(layout_.memory_type);
    if (H5Dread(dataset, *type, *in_memory, *in_file, *transfer, box.elements.data()) >= 0)
      return absl::OkStatus();
    absl::Status failure = LastError("read it");
    for (const Filter& filter : layout_.filters) {
      if (H5Zfilter_avail(filter.id) > 0) continue;
      return Unsupported(filter.name, " is not supported: libhdf5 has no plugin for it; name the ",
                         "folder that holds one in HDF5_PLUGIN_PATH");
    }
    return failure;
  }

  absl::Status Deliver(const Box& box) const {
    CountDecodedChunk();
    const DataType& dtype = layout_.dtype;
    std::byte* data = box.elements.data();
    if (layout_.big_endian) SwapBytes(SwapUnit(dtype), data, std::ssize(box.elements.span()));
    std::vector<std::string_view> strings(dtype.is_variable_length() ? SaturatingProduct(box.shape)
                                                                     : 0);
    for (size_t i = 0; i < strings.size(); ++i) {
      if (const char* text = Load<const char*>(data + i * sizeof(char*))) strings[i] = text;
    }
    if (dtype.is_variable_length()) data = reinterpret_cast<std::byte*>(strings.data());
    const ConstArrayRef array{dtype, data, box.shape,
                              ContiguousStrides(box.shape, dtype.item_size())};
    for (const Transfer& transfer : box.transfers) IXFORM_RETURN_IF_ERROR(transfer.CopyFrom(array));
    return absl::OkStatus();
  }

  const StoredDataset dataset_;
  const Layout& layout_;
  const SourceInfo info_;
  const ChunkGrid grid_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> MakeLibrarySource(const StoredDataset& dataset) {
  const Layout& layout = *dataset.layout;
  const RankVector<Index> unit =
      layout.dtype.is_variable_length() && !layout.is_chunked && layout.rank == layout.shape.size()
          ? SlabShape(layout.shape, layout.dtype.item_size(), kSlabBytesOfStrings)
          : layout.chunk_shape;
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(unit));
  SourceInfo info{.dtype = layout.dtype};
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(layout.shape));
  return std::make_shared<LibrarySource>(dataset, std::move(info), grid.Clip(layout.shape));
}

}  // namespace ixform::internal::hdf5
