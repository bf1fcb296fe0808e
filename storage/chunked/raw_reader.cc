#include "ixform/storage/chunked/raw_reader.h"

#include <algorithm>
#include <vector>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

RankVector<Index> Backwards(IndexSpan values) { return {values.rbegin(), values.rend()}; }

// As if nothing lay between the records.
RankVector<Index> DenseStrides(const RawLayout& layout) {
  const Index item_size = layout.dtype.item_size();
  return layout.fortran_order ? Backwards(ContiguousStrides(Backwards(layout.shape), item_size))
                              : ContiguousStrides(layout.shape, item_size);
}

}  // namespace

// Where the array's own bytes lie in the file.
struct RawPlace {
  explicit RawPlace(const RawLayout& layout)
      : offset(layout.offset),
        own_size(layout.record_size == 0 ? 0 : DenseStrides(layout)[0]),
        record_size(layout.record_size) {}

  // The first part of `range` that is one stretch of the file.
  ByteRange Stretch(ByteRange range) const {
    if (record_size == own_size) return {offset + range.offset, range.size};
    const Index within = range.offset % own_size;
    return {offset + range.offset / own_size * record_size + within,
            std::min(range.size, own_size - within)};
  }

  // The same, carried on over gaps that are not worth skipping.
  ByteRange Span(ByteRange range, Index gap) const {
    const ByteRange first = Stretch(range);
    if (record_size - own_size > gap || range.size == 0) return first;
    return {first.offset, Stretch({range.end() - 1, 1}).end() - first.offset};
  }

  Index offset;
  Index own_size;  // Of each record.
  Index record_size;
};

namespace {

class RawSlabHandle final : public Handle {
 public:
  RawSlabHandle(std::shared_ptr<const Handle> file, RawPlace place, ByteRange slab, int threads)
      : file_(std::move(file)), place_(place), slab_(slab), threads_(threads) {}

  Index size() const override { return slab_.size; }
  bool internal_is_near() const override { return file_->internal_is_near(); }

  // Short records are read with all that lies between them, which is worth several threads.
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    constexpr Index kRecordsForOneThread = 2048;
    const Index part = SaturatingProduct({kRecordsForOneThread, place_.own_size});
    if (place_.record_size == place_.own_size || !file_->internal_is_near() ||
        requests.size() != 1 || std::ssize(requests[0].into) <= part) {
      return ReadStretches(requests);
    }
    const ReadRequest& whole = requests[0];
    return ParallelFor(CeilDiv<Index>(std::ssize(whole.into), part), threads_, [&](Index i) {
      return ReadStretches({{whole.offset + i * part, whole.into.subspan(i * part, part)}});
    });
  }

 private:
  absl::Status ReadStretches(absl::Span<const ReadRequest> requests) const {
    // A server is asked for all at once. For a disk, a short list stays in the processor's cache.
    const size_t most = file_->internal_is_near() ? 4096 : SIZE_MAX;
    const Index file_size = file_->size();
    std::vector<ReadRequest> in_file;
    for (auto [offset, into] : requests) {
      for (ByteRange stretch = place_.Stretch({slab_.offset + offset, std::ssize(into)});
           !into.empty();) {
        if (stretch.end() > file_size) {
          return DataLoss("the file is cut short: it has only ", file_size, " bytes");
        }
        if (in_file.size() == most) IXFORM_RETURN_IF_ERROR(file_->Read(std::exchange(in_file, {})));
        in_file.push_back({stretch.offset, into.first(stretch.size)});
        into.remove_prefix(stretch.size);
        stretch = {stretch.end() + place_.record_size - place_.own_size,
                   std::min<Index>(std::ssize(into), place_.own_size)};
      }
    }
    return file_->Read(in_file);
  }

  const std::shared_ptr<const Handle> file_;
  const RawPlace place_;
  const ByteRange slab_;
  const int threads_;
};

}  // namespace

RankVector<Index> RawLayout::ByteStrides() const {
  RankVector<Index> strides = DenseStrides(*this);
  if (record_size != 0) strides[0] = record_size;
  return strides;
}

RankVector<Index> RawLayout::SlabShape() const {
  return fortran_order ? Backwards(internal::SlabShape(Backwards(shape), dtype.item_size()))
                       : internal::SlabShape(shape, dtype.item_size());
}

class RawReader::Slabs final : public ChunkedSource {
 public:
  Slabs(const RawReader& reader, Opener open) : finder_(reader, std::move(open)) {
    array_ = reader.array_;
    // A gap in the array is longer in the file, by the others' data in each record.
    const RawPlace& place = finder_.place;
    if (place.own_size > 0) array_.traits.merge_gap /= place.record_size / place.own_size;
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index /*count*/) const override {
    return std::make_unique<Finder>(finder_);
  }

 private:
  struct Finder final : ChunkFinder {
    Finder(const RawReader& reader, Opener open)
        : reader(reader), open(std::move(open)), place(reader.layout_) {}

    absl::StatusOr<StoredChunk> Open(IndexSpan slab, FirstRead first_read) const override {
      const RawLayout& layout = reader.layout_;
      IXFORM_ASSIGN_OR_RETURN(ChunkFormat format,
                              ChunkFormat::Plain(layout.dtype, reader.slabs().ClippedShape(slab)));
      format.byte_strides = DenseStrides(layout);
      format.swap_unit = layout.swap_unit;
      const ByteRange bytes{Dot(reader.slabs().ChunkOrigin(slab), format.byte_strides),
                            format.decoded_bytes};
      const ByteRange first = first_read(format);
      IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const Handle> file,
                              open(place.Span({bytes.offset + first.offset,
                                               std::min(first.size, bytes.size - first.offset)},
                                              reader.array_.traits.merge_gap)));
      return StoredChunk{std::make_unique<RawSlabHandle>(std::move(file), place, bytes,
                                                         reader.array_.context.threads()),
                         std::make_shared<const ChunkFormat>(std::move(format))};
    }

    std::string Name(IndexSpan slab) const override { return "slab " + Tuple(slab); }

    const RawReader& reader;
    const Opener open;
    const RawPlace place;
  };

  const Finder finder_;
};

absl::StatusOr<std::unique_ptr<RawReader>> RawReader::Create(RawLayout layout,
                                                             const Store::Traits& traits,
                                                             const Context& context) {
  const Index item_size = layout.dtype.item_size();
  const Index bytes = layout.record_size == 0
                          ? SaturatingProduct(layout.shape, item_size)
                          : SaturatingProduct({layout.shape[0], layout.record_size});
  if (layout.offset < 0 || !IsFinite(Wide{layout.offset} + bytes)) {
    return DataLoss("it lies past the end of any file");
  }
  const RankVector<Index> slab = layout.SlabShape();
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(slab));
  auto reader = std::make_unique<RawReader>();
  reader->array_ = {.grid = grid.Clip(layout.shape),
                    .dtype = layout.dtype,
                    .chunk_bytes = SaturatingProduct(slab, item_size),
                    .traits = traits,
                    .context = context,
                    .caching = Caching::kNever};
  if (bytes > 0) {
    reader->strides_ = layout.ByteStrides();
    reader->end_ =
        RawPlace(layout).Stretch({SaturatingProduct(layout.shape, item_size) - 1, 1}).end();
  }
  reader->layout_ = std::move(layout);
  return reader;
}

absl::Status RawReader::Read(Opener open, absl::Span<const Transfer> transfers) const {
  return Slabs(*this, std::move(open)).Read(transfers);
}

std::shared_ptr<const ChunkedSource> RawReader::MakeEngine(Opener open) const {
  return std::make_shared<Slabs>(*this, std::move(open));
}

absl::Status RawReader::Read(const Handle& file, absl::Span<const Transfer> transfers) const {
  if (transfers.size() == 1 && file.internal_is_near() && end_ <= file.size() &&
      !transfers[0].memory.internal_sink) {
    IXFORM_ASSIGN_OR_RETURN(const bool is_done, TryReadingRows(file, transfers[0]));
    if (is_done) return absl::OkStatus();
  }
  const std::shared_ptr<const Handle> borrowed(std::shared_ptr<void>(), &file);
  return Read([&](ByteRange) -> absl::StatusOr<std::shared_ptr<const Handle>> { return borrowed; },
              transfers);
}

// One short stretch, or short rows that lie far apart, go straight to their places with no plan.
absl::StatusOr<bool> RawReader::TryReadingRows(const Handle& file, const Transfer& transfer) const {
  constexpr Index kMostBytesInOneCall = Index{256} << 10;
  constexpr Index kLongestShortRow = Index{4} << 10;
  constexpr Index kLeastSpacing = 512;
  constexpr Index kFewRows = 16;

  const IndexTransform& selection = transfer.source;
  const Index item_size = layout_.dtype.item_size();
  const Index bytes = SaturatingProduct(selection.domain().shape(), item_size);
  Index row_bytes = item_size;
  Index span = item_size;
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, selection.OutputBox());
  for (int i = 0; i < box.rank(); ++i) {
    const int d = layout_.fortran_order ? i : box.rank() - 1 - i;
    const OutputMap& map = selection.maps()[d];
    const Index size = std::min(box[d].interval.size(), layout_.shape[d]);
    if (map.is_strided() && map.stride() == 1 && strides_[d] == row_bytes) row_bytes *= size;
    span += (size - 1) * strides_[d];
  }
  const Index rows = std::max<Index>(bytes / row_bytes, 1);
  const bool is_one_call = rows == 1 && bytes <= kMostBytesInOneCall;
  if (!is_one_call && (rows < kFewRows || row_bytes > kLongestShortRow ||
                       span / rows < kLeastSpacing || !mapping_.Pays(file, rows))) {
    return false;
  }
  const Pattern pattern(transfer, strides_, item_size);
  if (pattern.CountRows() > rows) return false;

  constexpr size_t kRowsTogether = 32 * RowMapping::kBatch;
  absl::InlinedVector<ReadRequest, 1> some;
  some.reserve(std::min<size_t>(rows, kRowsTogether));
  absl::StatusOr<bool> is_done = true;
  pattern.ForEachRow([&](Index offset, MutableBytes into) {
    if (!is_done.value_or(false)) return;
    some.push_back({layout_.offset + offset, into});
    if (some.size() < kRowsTogether) return;
    is_done = GatherIfCached(file, some);
    some.erase(some.begin(), some.end());
  });
  if (some.empty()) return is_done;
  if (!is_one_call) return GatherIfCached(file, some);
  IXFORM_RETURN_IF_ERROR(file.Read(some));
  Swap(some);
  return true;
}

absl::StatusOr<bool> RawReader::GatherIfCached(const Handle& file,
                                               absl::Span<const ReadRequest> rows) const {
  constexpr size_t kSamples = 4;
  constexpr Index kBatchesForOneThread = 4;
  for (size_t i = 0; i < kSamples; ++i) {
    if (!RowMapping::IsCached(file, rows[i * rows.size() / kSamples].offset)) return false;
  }
  const Index batches = CeilDiv<Index>(std::ssize(rows), RowMapping::kBatch);
  const auto threads = std::clamp<Index>(batches / kBatchesForOneThread, 1, concurrency());
  IXFORM_RETURN_IF_ERROR(ParallelFor(batches, static_cast<int>(threads), [&](Index i) {
    const auto batch = rows.subspan(i * RowMapping::kBatch, RowMapping::kBatch);
    absl::Status status = mapping_.Read(file, batch);
    Swap(batch);
    return status;
  }));
  IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
  return true;
}

void RawReader::Swap(absl::Span<const ReadRequest> rows) const {
  if (layout_.swap_unit == 1) return;
  for (const ReadRequest& row : rows) {
    SwapBytes(layout_.swap_unit, row.into.data(), std::ssize(row.into));
  }
}

}  // namespace ixform::internal
