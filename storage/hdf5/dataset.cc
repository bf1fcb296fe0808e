// The library finds a chunk; decoding and copying are ixform's, outside the library's lock.

#include "ixform/storage/hdf5/dataset.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/layout.h"
#include "ixform/storage/store/file_handle.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

using Sizes = RankVector<hsize_t>;

Sizes ToSizes(IndexSpan values) { return {values.begin(), values.end()}; }

// Holds a dataset open for one read.
class Finder final : public ChunkFinder {
 public:
  Finder(const ChunkedArray& array, const SourceInfo& info) : array_(array), info_(info) {}
  ~Finder() override {
    const Lock lock;
    dataset_ = Id();
    layout_.reset();
  }

  absl::Status Start(const std::string& file, const std::string& path, Index count) {
    const Lock lock;
    IXFORM_ASSIGN_OR_RETURN(dataset_, OpenObject(file, path));
    IXFORM_ASSIGN_OR_RETURN(layout_, DescribeLayout(*dataset_, array_.context));
    const RankVector<Index> shape = info_.domain.shape();
    // Slabs depend on the shape, but a chunked dataset may have grown.
    const bool same_shape = layout_->is_chunked
                                ? std::ranges::equal(layout_->shape, shape, std::greater_equal())
                                : layout_->shape == shape;
    if (!same_shape || layout_->element.dtype != info_.dtype || layout_->fill != array_.fill ||
        layout_->chunk_shape != array_.grid.ChunkShape(RankVector<Index>(shape.size(), 0))) {
      return DataLoss("the dataset has been replaced since it was opened");
    }
    if (!layout_->is_direct) return absl::OkStatus();
    void* descriptor = nullptr;
    if (H5Fget_vfd_handle(*Id(H5Iget_file_id(*dataset_)), H5P_DEFAULT, &descriptor) < 0)
      return LastError("reach the file");
    IXFORM_ASSIGN_OR_RETURN(file_,
                            AdoptFile(fcntl(*static_cast<int*>(descriptor), F_DUPFD_CLOEXEC, 0)));
    IXFORM_ASSIGN_OR_RETURN(usual_format_, Format(layout_->chunk_shape, 0));
    for (size_t d = 0; d < shape.size(); ++d)
      counts_.push_back(CeilDiv(layout_->shape[d], layout_->chunk_shape[d]));
    // Listing a chunk costs far less than looking one up, but it means listing them all.
    constexpr Index kListedForEachLookup = 64;
    if (!layout_->can_list_chunks || SaturatingProduct(counts_) / kListedForEachLookup > count)
      return absl::OkStatus();
    listed_.emplace();
    return H5Dchunk_iter(*dataset_, H5P_DEFAULT, NoteChunk, this) < 0 ? LastError("list the chunks")
                                                                      : absl::OkStatus();
  }

  std::string Name(IndexSpan chunk) const override {
    return absl::StrCat(info_.location, ": chunk ", Tuple(chunk));
  }

  absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead /*first_read*/) const override {
    if (!layout_->is_direct) return ReadThroughLibrary(chunk);
    if (!layout_->is_chunked) {
      IXFORM_ASSIGN_OR_RETURN(const auto format, Format(array_.grid.ClippedShape(chunk), 0));
      const Index offset = Dot(array_.grid.ChunkOrigin(chunk),
                               ContiguousStrides(layout_->shape, info_.dtype.item_size()));
      return InFile({layout_->address + offset, static_cast<hsize_t>(format->decoded_bytes)},
                    format);
    }
    if (!listed_) return LookUp(chunk);
    const auto found = listed_->find(Dot(chunk, ContiguousStrides(counts_)));
    if (found == listed_->end()) return StoredChunk();
    IXFORM_ASSIGN_OR_RETURN(const auto format, FormatSkipping(found->second.skipped_filters));
    return InFile(found->second, format);
  }

 private:
  using SharedFormat = std::shared_ptr<const ChunkFormat>;
  static constexpr uint32_t kAllFilters = ~uint32_t{0};

  struct Place {
    haddr_t address;
    hsize_t size;
    uint32_t skipped_filters = 0;
  };

  static int NoteChunk(const hsize_t* offset, unsigned skipped_filters, haddr_t address,
                       hsize_t size, void* finder) {
    auto& self = *static_cast<Finder*>(finder);
    Index number = 0;
    for (size_t d = 0; d < self.counts_.size(); ++d) {
      const hsize_t index = offset[d] / self.layout_->chunk_shape[d];
      if (index >= static_cast<hsize_t>(self.counts_[d])) return H5_ITER_CONT;
      number = number * self.counts_[d] + static_cast<Index>(index);
    }
    const auto note = [&] {
      return self.listed_->emplace(number, Place{address, size, skipped_filters}), absl::OkStatus();
    };
    return NoThrow(note).ok() ? H5_ITER_CONT : H5_ITER_ERROR;
  }

  absl::StatusOr<SharedFormat> Format(IndexSpan shape, uint32_t skipped_filters) const {
    IXFORM_ASSIGN_OR_RETURN(ChunkFormat format, ChunkFormat::Plain(info_.dtype, shape));
    if (layout_->element.big_endian) format.swap_unit = SwapUnit(info_.dtype);
    for (size_t i = 0; i < layout_->filters.size(); ++i) {
      if ((skipped_filters >> i & 1) == 0)
        format.codecs.Append(layout_->filters[i].name, layout_->filters[i].codec);
    }
    return std::make_shared<const ChunkFormat>(std::move(format));
  }

  absl::StatusOr<SharedFormat> FormatSkipping(uint32_t filters) const {
    return filters == 0 ? usual_format_ : Format(layout_->chunk_shape, filters);
  }

  absl::StatusOr<StoredChunk> InFile(const Place& place, const SharedFormat& format) const {
    if (Wide{place.address} + place.size > file_->size())
      return DataLoss("it lies past the end of the file");
    return StoredChunk{
        std::make_unique<WindowHandle>(
            *file_, ByteRange{static_cast<Index>(place.address), static_cast<Index>(place.size)}),
        format};
  }

  absl::StatusOr<StoredChunk> LookUp(IndexSpan chunk) const {
    const Sizes origin = ToSizes(array_.grid.ChunkOrigin(chunk));
    hsize_t size = 0;
    if (const Lock lock; H5Dget_chunk_storage_size(*dataset_, origin.data(), &size) < 0) size = 0;
    // That call fails alike for an absent chunk and for a damaged index. H5Dread tells them apart.
    if (size == 0) return ReadThroughLibrary(chunk);
    if (size > static_cast<hsize_t>(MaxEncodedBytes(usual_format_->decoded_bytes)))
      return DataLoss("it has ", size, " bytes, far more than its shape needs");
    std::string bytes(size, '\0');
    uint32_t skipped_filters = 0;
    {
      const Lock lock;
#if H5_VERSION_GE(2, 0, 0)
      size_t capacity = size;
      const herr_t result = H5Dread_chunk2(*dataset_, H5P_DEFAULT, origin.data(), &skipped_filters,
                                           bytes.data(), &capacity);
#else
      const herr_t result =
          H5Dread_chunk(*dataset_, H5P_DEFAULT, origin.data(), &skipped_filters, bytes.data());
#endif
      if (result < 0) return LastError("read it");
    }
    IXFORM_ASSIGN_OR_RETURN(SharedFormat format, FormatSkipping(skipped_filters));
    return StoredChunk{std::make_unique<MemoryHandle>(std::move(bytes)), std::move(format)};
  }

  absl::StatusOr<StoredChunk> ReadThroughLibrary(IndexSpan chunk) const {
    const RankVector<Index> shape = array_.grid.ClippedShape(chunk);
    IXFORM_ASSIGN_OR_RETURN(SharedFormat format, Format(shape, kAllFilters));
    std::string bytes(format->decoded_bytes, '\0');
    const Lock lock;
    const hid_t type = *layout_->element.memory_type;
    const Id in_file(H5Dget_space(*dataset_));
    const Id in_memory(
        H5Screate_simple(static_cast<int>(shape.size()), ToSizes(shape).data(), nullptr));
    if (!shape.empty()) {
      H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, ToSizes(array_.grid.ChunkOrigin(chunk)).data(),
                          nullptr, ToSizes(shape).data(), nullptr);
    }
    if (H5Dread(*dataset_, type, *in_memory, *in_file, H5P_DEFAULT, bytes.data()) < 0) {
      const auto missing = std::ranges::find(layout_->filters, false, &Filter::is_available);
      if (missing == layout_->filters.end()) return LastError("read it");
      return Unsupported(missing->name, " is not supported: libhdf5 has no plugin for it");
    }
    if (info_.dtype.is_variable_length()) {
      std::vector<std::string_view> strings(SaturatingProduct(shape));
      for (size_t i = 0; i < strings.size(); ++i) {
        if (const char* text = Load<const char*>(&bytes[i * sizeof(char*)])) strings[i] = text;
      }
      absl::StatusOr<std::string> packed =
          EncodeChunk(*format, {reinterpret_cast<std::byte*>(strings.data()), bytes.size()});
      H5Treclaim(type, *in_memory, H5P_DEFAULT, bytes.data());
      IXFORM_ASSIGN_OR_RETURN(bytes, std::move(packed));
    }
    return StoredChunk{std::make_unique<MemoryHandle>(std::move(bytes)), std::move(format)};
  }

  const ChunkedArray& array_;
  const SourceInfo& info_;
  Id dataset_;
  std::optional<Layout> layout_;
  std::unique_ptr<Handle> file_;
  SharedFormat usual_format_;
  RankVector<Index> counts_;  // Of chunks, along each dimension.
  std::optional<std::unordered_map<Index, Place>> listed_;
};

class Dataset final : public ChunkedSource {
 public:
  Dataset(std::string file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  absl::Status Initialize(const Context& context) {
    const Lock lock;
    IXFORM_ASSIGN_OR_RETURN(const Id dataset, OpenObject(file_, path_));
    IXFORM_ASSIGN_OR_RETURN(const Layout layout, DescribeLayout(*dataset, context));
    const DataType& dtype = layout.element.dtype;
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(layout.chunk_shape));
    IXFORM_ASSIGN_OR_RETURN(const ChunkFormat format,
                            ChunkFormat::Plain(dtype, layout.chunk_shape));
    array_ = {.grid = grid.Clip(layout.shape),
              .dtype = dtype,
              .fill = layout.fill,
              .chunk_bytes = format.decoded_bytes,
              .context = context};
    info_ = {.dtype = dtype,
             .layout = ChunkLayout{array_.grid},
             .format = "hdf5",
             .location = file_ + path_,
             .fill_value = layout.fill_value,
             .attributes = ReadAttributes(*dataset),
             .notes = layout.notes};
    for (const Filter& filter : layout.filters)
      info_.codecs.push_back({{"name", filter.name}, {"configuration", Json::object()}});
    const absl::StatusOr<IndexDomain> labelled =
        IndexDomain::FromShape(layout.shape, ReadLabels(*dataset, info_.attributes, grid.rank()));
    IXFORM_ASSIGN_OR_RETURN(info_.domain,
                            labelled.ok() ? labelled : IndexDomain::FromShape(layout.shape));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const override {
    auto finder = std::make_unique<Finder>(array_, info_);
    IXFORM_RETURN_IF_ERROR(At(finder->Start(file_, path_, count), info_.location));
    return finder;
  }

 private:
  const std::string file_;
  const std::string path_;
};

}  // namespace

absl::StatusOr<View> OpenDataset(const std::string& file, const std::string& path,
                                 const Context& context) {
  auto dataset = std::make_shared<Dataset>(file, path);
  IXFORM_RETURN_IF_ERROR(dataset->Initialize(context));
  return View(std::move(dataset));
}

}  // namespace ixform::internal::hdf5
