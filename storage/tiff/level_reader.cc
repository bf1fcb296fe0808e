#include "ixform/storage/tiff/level_reader.h"

#include <algorithm>
#include <mutex>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/tiff/decoders.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// The most rows, up to about 1 MiB, into which every strip can be cut.
Index RowsToRead(const Layout& layout) {
  const Index strip = layout.chunk[kRow];
  if (layout.compression != kUncompressed || layout.is_tiled) return strip;
  Index rows = std::clamp<Index>((Index{1} << 20) / layout.RowBytes(), 1, strip);
  while (strip < layout.shape[kRow] && strip % rows != 0) --rows;
  return rows;
}

// A page's file, which it keeps open.
class PageHandle final : public WindowHandle {
 public:
  explicit PageHandle(std::shared_ptr<const TiffFile> file)
      : WindowHandle(file->pixels(), {0, file->pixels().size()}), file_(std::move(file)) {}

 private:
  const std::shared_ptr<const TiffFile> file_;
};

}  // namespace

// One read.
class LevelReader::Reading final : public ChunkedSource {
 public:
  Reading(const LevelReader& reader, const TiffFile& file)
      : reader_(reader), level_(reader.level_), file_(std::make_shared<TiffFile>(file)) {
    array_ = reader.pages_;
    array_.traits = file.file().store()->traits();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index /*count*/) const override {
    return std::make_unique<Finder>(*this);
  }

 private:
  using SharedFile = std::shared_ptr<const TiffFile>;

  struct Finder final : ChunkFinder {
    explicit Finder(const Reading& reading) : reading(reading) {}

    absl::StatusOr<StoredChunk> Open(IndexSpan page, FirstRead /*first_read*/) const override {
      return reading.OpenPlane(reading.PlaneOf(page));
    }
    std::string Name(IndexSpan page) const override {
      return absl::StrCat("plane ", reading.PlaneOf(page));
    }
    std::string CacheKey(IndexSpan page) const override {
      return reading.reader_.cache_key_ + Name(page);
    }

    const Reading& reading;
  };

  Index PlaneOf(IndexSpan page) const {
    Index plane = 0;
    for (size_t d = 0; d < page.size(); ++d) {
      if (!level_.page_axes[d]) plane = plane * level_.shape[d] + page[d];
    }
    return plane;
  }

  // A local file stays open only for one plane, since an image may have thousands.
  absl::StatusOr<SharedFile> OpenOther(const std::string& name) const {
    std::shared_ptr<Chain> known;
    {
      const std::scoped_lock lock(reader_.mutex_);
      if (const auto kept = remote_files_.find(name); kept != remote_files_.end())
        return kept->second;
      known = reader_.other_files_[name];
    }
    IXFORM_ASSIGN_OR_RETURN(TiffFile opened, file_->OpenBeside(name, known));
    SharedFile file = std::make_shared<TiffFile>(std::move(opened));
    const std::string version = file->pixels().version();
    known = file->chain();
    const std::scoped_lock lock(reader_.mutex_);
    reader_.other_files_[name].swap(known);
    if (versions_.try_emplace(name, version).first->second != version)
      return absl::AbortedError(absl::StrCat(name, " changed while it was being read"));
    constexpr size_t kMostKept = 64;
    if (file->is_remote() && remote_files_.size() < kMostKept) remote_files_.emplace(name, file);
    return file;
  }

  absl::StatusOr<Page> ReadPlane(const TiffFile& file, const PlaneAddress& address) const {
    Index offset = address.directory;
    if (address.page) {
      IXFORM_ASSIGN_OR_RETURN(offset, file.LocatePage(*address.page));
    }
    if (address.subifd) {
      IXFORM_ASSIGN_OR_RETURN(const Directory parent,
                              Directory::Read(file.metadata(), file.chain()->header, offset));
      IXFORM_ASSIGN_OR_RETURN(
          const std::vector<Index> found,
          parent.Find(Tag::kSubIfds).IntegersAt(file.metadata(), {*address.subifd}, 0));
      offset = found[0];
    }
    const Page& key = level_.key;
    if (!level_.spans_files && offset == key.directory.offset) return key;
    IXFORM_ASSIGN_OR_RETURN(Page page, file.ReadPageAt(offset));
    IXFORM_RETURN_IF_ERROR(page.Check());
    const Layout& layout = page.layout;
    if (layout.shape != key.layout.shape || layout.chunk != key.layout.chunk ||
        layout.ElementType() != key.layout.ElementType() ||
        (layout.compression != kUncompressed && layout.chunk != reader_.chunk_)) {
      return DataLoss("its size, type or chunks differ from those of the image's first page");
    }
    return page;
  }

  absl::StatusOr<StoredChunk> OpenPlane(Index plane) const {
    const std::optional<PlaneAddress> address = level_.locate(plane);
    if (!address) return StoredChunk();
    IXFORM_ASSIGN_OR_RETURN(const SharedFile file,
                            address->file.empty() ? file_ : OpenOther(address->file));
    if (address->may_be_absent && address->page) {
      IXFORM_ASSIGN_OR_RETURN(const bool has_page, file->HasPage(*address->page));
      if (!has_page) return StoredChunk();
    }
    IXFORM_ASSIGN_OR_RETURN(Page page, ReadPlane(*file, *address));
    IXFORM_ASSIGN_OR_RETURN(auto formats, reader_.FormatsOf(*file, page));
    auto shard = std::make_shared<ShardFormat>();
    shard->grid = reader_.chunks_of_page_;
    shard->inner = formats->by_edges[0][0];
    shard->find = [&reader = reader_, file, page = std::move(page), formats,
                   shift = address->shift](const Handle& /*shard*/,
                                           absl::Span<const IndexSpan> chunks) {
      return reader.Place(*file, page, *formats, shift, chunks);
    };
    return StoredChunk{std::make_unique<PageHandle>(file),
                       std::make_shared<const ChunkFormat>(
                           ChunkFormat{.dtype = array_.dtype, .shard = std::move(shard)})};
  }

  const LevelReader& reader_;
  const Level& level_;
  const SharedFile file_;

  // Under the reader's mutex.
  mutable std::map<std::string, std::string> versions_;
  mutable std::map<std::string, SharedFile> remote_files_;
};

absl::StatusOr<std::shared_ptr<const LevelReader>> LevelReader::Make(const TiffFile& file,
                                                                     Level level,
                                                                     std::string fill) {
  std::shared_ptr<LevelReader> reader(new LevelReader(std::move(level)));
  const Level& kept = reader->level_;
  const Layout& layout = kept.key.layout;
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype, layout.ElementType());
  reader->chain_ = file.chain();
  reader->cache_key_ = absl::StrCat(file.chain()->cache_key, kept.key.directory.offset, " ");
  reader->chunk_ = layout.chunk;
  reader->chunk_[kRow] = RowsToRead(layout);
  IXFORM_ASSIGN_OR_RETURN(const ChunkFormat plain, ChunkFormat::Plain(dtype, reader->chunk_));

  const RankVector<Index> page_shape = reader->Spread(layout.shape);
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid chunks,
                          ChunkGrid::Regular(reader->Spread(reader->chunk_)));
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid pages, ChunkGrid::Regular(page_shape));
  reader->chunks_ = chunks.Clip(kept.shape);
  reader->chunks_of_page_ = chunks.Clip(page_shape);
  // The key does not name the versions of other files.
  const bool is_cached =
      layout.compression != kUncompressed && !kept.spans_files && !file.chain()->version.empty();
  reader->pages_ = {.grid = pages.Clip(kept.shape),
                    .dtype = dtype,
                    .fill = std::move(fill),
                    .chunk_bytes = plain.decoded_bytes,
                    .traits = file.file().store()->traits(),
                    .context = file.context(),
                    .caching = is_cached ? Caching::kPartlyUsed : Caching::kNever};
  return reader;
}

absl::Status LevelReader::Read(const TiffFile& file, absl::Span<const Transfer> transfers) const {
  return Reading(*this, file).Read(transfers);
}

std::shared_ptr<const ChunkedSource> LevelReader::MakeEngine(const TiffFile& file) const {
  return std::make_shared<Reading>(*this, file);
}

RankVector<Index> LevelReader::Spread(const PageShape& sizes) const {
  RankVector<Index> spread;
  for (const std::optional<PageAxis>& axis : level_.page_axes)
    spread.push_back(axis ? sizes[*axis] : 1);
  return spread;
}

absl::StatusOr<std::shared_ptr<const LevelReader::Formats>> LevelReader::FormatsOf(
    const TiffFile& file, const Page& page) const {
  const Layout& layout = page.layout;
  IXFORM_ASSIGN_OR_RETURN(const std::string tables,
                          page.directory.Find(Tag::kJpegTables).AsStored(file.metadata()));
  std::shared_ptr<const Formats> latest;
  {
    const std::scoped_lock lock(mutex_);
    latest = latest_formats_;
  }
  if (latest && latest->layout == layout && latest->jpeg_tables == tables) return latest;

  auto formats = std::make_shared<Formats>(Formats{layout, tables});
  const RankVector<Index> strides = ContiguousStrides(chunk_, dtype().item_size());
  const auto inside = [&](PageAxis d, bool is_last) {
    return is_last ? (layout.shape[d] - 1) % chunk_[d] + 1 : chunk_[d];
  };
  for (const bool is_bottom : {false, true}) {
    for (const bool is_right : {false, true}) {
      Coding coding{layout, dtype(), tables,
                    (chunk_[kDepth] - 1) * chunk_[kRow] + inside(kRow, is_bottom),
                    inside(kColumn, is_right)};
      coding.layout.chunk = chunk_;
      ChunkFormat& format = formats->by_edges[is_bottom][is_right];
      format = {.dtype = dtype(), .shape = Spread(chunk_)};
      for (const std::optional<PageAxis>& axis : level_.page_axes)
        format.byte_strides.push_back(axis ? strides[*axis] : 0);
      if (IsRaw(layout, dtype())) {
        format.decoded_bytes = coding.rows * strides[kRow];
        format.swap_unit = layout.big_endian ? SwapUnit(dtype()) : 1;
      } else {
        format.decoded_bytes = strides[kSeparate];
        format.codecs.Append(CompressionName(layout.compression),
                             MakeDecoder(coding, file.context()));
      }
    }
  }
  latest = formats;
  const std::scoped_lock lock(mutex_);
  latest_formats_.swap(latest);
  return formats;
}

absl::StatusOr<std::vector<PlacedChunk>> LevelReader::Place(
    const TiffFile& file, const Page& page, const Formats& formats, Index shift,
    absl::Span<const IndexSpan> chunks) const {
  const Layout& layout = page.layout;
  const PageShape counts = layout.ChunkCounts();
  const Index row_bytes = layout.RowBytes();
  std::vector<PlacedChunk> places;
  std::vector<Index> numbers;
  places.reserve(chunks.size());
  numbers.reserve(chunks.size());
  for (const IndexSpan chunk : chunks) {
    PageShape at{};
    for (size_t d = 0; d < chunk.size(); ++d) {
      if (const std::optional<PageAxis>& axis = level_.page_axes[d]) at[*axis] = chunk[d];
    }
    const Index row = at[kRow] * chunk_[kRow];
    const Index rows =
        (chunk_[kDepth] - 1) * chunk_[kRow] + std::min(chunk_[kRow], layout.shape[kRow] - row);
    const bool is_bottom = row + chunk_[kRow] >= layout.shape[kRow];
    // For now, the range is that within the strip or tile, were it not compressed.
    places.push_back({{row % layout.chunk[kRow] * row_bytes, rows * row_bytes},
                      &formats.by_edges[is_bottom][at[kColumn] + 1 == counts[kColumn]]});
    at[kRow] = row / layout.chunk[kRow];
    Index number = 0;
    for (int d = 0; d < kPageRank; ++d) number = number * counts[d] + at[d];
    numbers.push_back(number);
  }

  const Handle& tables = file.metadata();
  const Index gap = Store::Traits().merge_gap;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> offsets,
                          page.offsets().IntegersAt(tables, numbers, gap));
  std::vector<Index> sizes(numbers.size(), kMaxFiniteIndex);
  if (const Field listed = page.byte_counts(); listed.count > 0) {
    IXFORM_ASSIGN_OR_RETURN(sizes, listed.IntegersAt(tables, numbers, gap));
  }
  const char* noun = layout.is_tiled ? "tile " : "strip ";
  for (size_t i = 0; i < places.size(); ++i) {
    ByteRange& range = places[i].range;
    if (offsets[i] == 0 || sizes[i] == 0) {
      places[i] = {};
      continue;
    }
    if (layout.compression != kUncompressed) range = {0, sizes[i]};
    if (range.end() > sizes[i] && !layout.is_subsampled) {
      return DataLoss(noun, numbers[i], " has ", sizes[i], " bytes, but its shape needs ",
                      range.end());
    }
    range.size = std::min(range.size, sizes[i]);
    range.offset += offsets[i] + shift;
    if (range.end() > tables.size()) {
      return DataLoss(noun, numbers[i], " passes the end of the file, which has ", tables.size(),
                      " bytes");
    }
  }
  return places;
}

}  // namespace ixform::internal::tiff
