#include "ixform/storage/hdf5/direct_source.h"

#include <algorithm>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/chunk_index.h"
#include "ixform/storage/hdf5/contiguous_source.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

using SharedFormat = std::shared_ptr<const ChunkFormat>;

// Programs that compress their own chunks may leave out the rows past the dataset's end.
class Padding final : public Codec {
 public:
  explicit Padding(size_t needed) : needed_(needed) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (encoded.size() < needed_ || encoded.size() > decoded.size())
      return DataLoss("it decodes to ", encoded.size(), " bytes, but its shape needs ", needed_);
    std::fill(std::ranges::copy(encoded, decoded.begin()).out, decoded.end(), std::byte{0});
    return std::ssize(decoded);
  }

 private:
  size_t needed_;
};

class Chunks final : public ChunkedSource {
 public:
  explicit Chunks(StoredDataset dataset)
      : dataset_(std::move(dataset)), layout_(*dataset_.layout) {}

  absl::Status Initialize() {
    const std::shared_ptr<Snapshot> file = dataset_.snapshot.lock();
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(layout_.chunk_shape));
    IXFORM_ASSIGN_OR_RETURN(usual_format_, Format(0, 0));
    IXFORM_ASSIGN_OR_RETURN(info_.domain, IndexDomain::FromShape(layout_.shape));
    info_.dtype = layout_.dtype;
    array_ = {.grid = grid.Clip(layout_.shape),
              .dtype = layout_.dtype,
              .fill = layout_.fill,
              .chunk_bytes = usual_format_->decoded_bytes,
              .traits = file->traits(),
              .context = dataset_.context,
              .absent_is_error = dataset_.absent_is_error};
    if (file->bytes().internal_is_near()) array_.caching = Caching::kPartlyUsed;
    if (file->version().empty() || usual_format_->is_raw()) array_.caching = Caching::kNever;
    cache_key_ = absl::StrCat(dataset_.identity, "\n", file->version(), "\n", dataset_.path, "\n");
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const override {
    auto finder = std::make_unique<Finder>(*this, count);
    if (count > 1) IXFORM_RETURN_IF_ERROR(finder->file->Run([&] { return finder->FindTable(); }));
    return finder;
  }

  // Brings in the parts of the index that a read needs, one level at a time. Left to the threads of
  // the read, each would fetch the same nodes.
  absl::Status FetchIndex(absl::Span<const Transfer> transfers) const {
    constexpr Index kLookupsTogether = 1024;
    const std::shared_ptr<Snapshot> file = dataset_.snapshot.lock();
    ChunkQueue queue;
    IXFORM_RETURN_IF_ERROR(queue.Start(transfers, array_.grid));
    for (std::vector<ChunkWork> some; !(some = queue.Take(kLookupsTogether)).empty();) {
      IXFORM_RETURN_IF_ERROR(file->RunEach(std::ssize(some), [&](Index i) {
        return At(LookUp(*file, some[i].chunk()).status(), "chunk ", Tuple(some[i].chunk()));
      }));
    }
    return absl::OkStatus();
  }

 private:
  struct Finder final : ChunkFinder {
    Finder(const Chunks& chunks, Index count)
        : chunks(chunks), file(chunks.dataset_.snapshot.lock()), count(count) {}

    absl::Status FindTable() {
      IXFORM_ASSIGN_OR_RETURN(table, TableFor(*file, chunks.dataset_.path, chunks.layout_, count));
      return absl::OkStatus();
    }

    std::string Name(IndexSpan chunk) const override { return "chunk " + Tuple(chunk); }

    std::string CacheKey(IndexSpan chunk) const override {
      const size_t size = chunk.size() * sizeof(Index);
      std::string key;
      key.reserve(chunks.cache_key_.size() + size + 1);  // With room for CachePrefix.
      key.append(chunks.cache_key_).append(reinterpret_cast<const char*>(chunk.data()), size);
      return key;
    }

    absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead /*first_read*/) const override {
      return chunks.OpenChunk(*file, table.get(), chunk);
    }

    const Chunks& chunks;
    const std::shared_ptr<Snapshot> file;
    const Index count;
    std::shared_ptr<const ChunkTable> table;
  };

  absl::StatusOr<ChunkPlace> LookUp(Snapshot& file, IndexSpan chunk) const {
    return LookUpChunk(file, dataset_.path, layout_, array_.grid.ChunkOrigin(chunk));
  }

  absl::StatusOr<StoredChunk> OpenChunk(Snapshot& file, const ChunkTable* table,
                                        IndexSpan chunk) const {
    ChunkPlace place;
    if (table == nullptr) {
      IXFORM_RETURN_IF_ERROR(file.Run([&]() -> absl::Status {
        IXFORM_ASSIGN_OR_RETURN(place, LookUp(file, chunk));
        return absl::OkStatus();
      }));
    } else if (const auto found = table->find(Dot(chunk, ContiguousStrides(CountChunks(layout_))));
               found != table->end()) {
      place = found->second;
    }
    if (place.range.size == 0) return StoredChunk();
    const Index rows = array_.grid.ClippedShape(chunk)[0];
    const Index short_rows = rows < layout_.chunk_shape[0] ? rows : 0;
    if (place.skipped_filters == 0 && short_rows == 0)
      return InFile(file, place.range, usual_format_);
    IXFORM_ASSIGN_OR_RETURN(SharedFormat format, Format(place.skipped_filters, short_rows));
    return InFile(file, place.range, std::move(format));
  }

  static absl::StatusOr<StoredChunk> InFile(const Snapshot& file, ByteRange range,
                                            SharedFormat format) {
    if (range.offset < 0 || Wide{range.offset} + range.size > file.bytes().size())
      return DataLoss("it lies past the end of the file");
    return StoredChunk{std::make_unique<WindowHandle>(file.bytes(), range), std::move(format)};
  }

  // Unless `short_rows` is 0, only that many rows of the chunk lie inside the dataset.
  absl::StatusOr<SharedFormat> Format(uint32_t skipped_filters, Index short_rows) const {
    IXFORM_ASSIGN_OR_RETURN(ChunkFormat format,
                            ChunkFormat::Plain(layout_.dtype, layout_.chunk_shape));
    if (layout_.big_endian) format.swap_unit = SwapUnit(layout_.dtype);
    const auto append = [&](const std::string& name, std::shared_ptr<const Codec> codec) {
      if (short_rows > 0 && format.codecs.empty()) {
        format.codecs.Append("the last chunk",
                             std::make_shared<Padding>(short_rows * format.byte_strides[0]));
      }
      format.codecs.Append(name, std::move(codec));
    };
    if (layout_.conversion) append("its type", layout_.conversion);
    for (size_t i = 0; i < layout_.filters.size(); ++i) {
      if ((skipped_filters >> i & 1) == 0)
        append(layout_.filters[i].name, layout_.filters[i].codec);
    }
    return std::make_shared<const ChunkFormat>(std::move(format));
  }

  const StoredDataset dataset_;
  const Layout& layout_;
  SharedFormat usual_format_;
  std::string cache_key_;
};

class ChunksInStore final : public Source {
 public:
  explicit ChunksInStore(std::shared_ptr<const Chunks> chunks) : chunks_(std::move(chunks)) {}

  const SourceInfo& info() const override { return chunks_->info(); }
  int concurrency() const override { return chunks_->concurrency(); }
  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    IXFORM_RETURN_IF_ERROR(chunks_->FetchIndex(transfers));
    return chunks_->Read(transfers);
  }
  absl::StatusOr<std::shared_ptr<const Source>> internal_current() const override {
    return chunks_;
  }

 private:
  const std::shared_ptr<const Chunks> chunks_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> MakeDirectSource(const StoredDataset& dataset) {
  if (!dataset.layout->is_chunked) return MakeContiguousSource(dataset);
  auto chunks = std::make_shared<Chunks>(dataset);
  IXFORM_RETURN_IF_ERROR(chunks->Initialize());
  if (dataset.snapshot.lock()->is_local()) return chunks;
  return std::make_shared<ChunksInStore>(std::move(chunks));
}

}  // namespace ixform::internal::hdf5
