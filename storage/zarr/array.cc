// A Zarr array as a source.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

class ZarrArray final : public ChunkedSource {
 public:
  ZarrArray(ZarrPlace place, ZarrDocuments documents, ZarrMetadata metadata, ZarrAccess access)
      : place_(std::move(place)),
        documents_(std::move(documents)),
        metadata_(std::move(metadata)),
        access_(access) {}

  absl::Status Initialize(const Context& context) {
    array_ = {.grid = metadata_.grid.Clip(metadata_.shape),
              .dtype = metadata_.dtype,
              .fill = metadata_.fill,
              .stores_fill = metadata_.fill_value.is_null(),
              .traits = place_.store->traits(),
              .context = context};
    RankVector<Index> first =
        metadata_.grid.ChunkShape(RankVector<Index>(metadata_.shape.size(), 0));
    for (Index& size : first) size = std::max<Index>(size, 1);
    IXFORM_ASSIGN_OR_RETURN(usual_format_, BuildFormat(first));
    array_.chunk_bytes = usual_format_->innermost().decoded_bytes;
    ChunkLayout layout{array_.grid};
    if (usual_format_->shard) {
      IXFORM_ASSIGN_OR_RETURN(const ChunkGrid inner,
                              ChunkGrid::Regular(usual_format_->innermost().shape));
      IXFORM_RETURN_IF_ERROR(CheckShardSizes());
      layout = {inner.Clip(metadata_.shape), array_.grid};
    }
    if (!metadata_.separator_is_declared && access_ != ZarrAccess::kRead)
      IXFORM_RETURN_IF_ERROR(FindSeparator());
    IXFORM_ASSIGN_OR_RETURN(IndexDomain domain,
                            IndexDomain::FromShape(metadata_.shape, metadata_.labels));
    info_ = {.domain = std::move(domain),
             .dtype = metadata_.dtype,
             .layout = std::move(layout),
             .writable = access_ != ZarrAccess::kRead,
             .format = absl::StrCat("zarr", documents_.version),
             .location = place_.Locate(),
             .fill_value = metadata_.fill_value,
             .codecs = InnermostCodecs(metadata_.codecs),
             .attributes = std::move(metadata_.attributes),
             .notes = std::move(metadata_.notes)};
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index /*count*/) const override {
    return std::make_unique<Finder>(*this);
  }

  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    if (!info_.writable) return Source::Write(transfers);
    if (access_ == ZarrAccess::kWriteUnpublished) return WriteChunks(transfers);
    // If the array has grown, a chunk that seems to be covered at the edge may hold other data now.
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const ZarrArray> changed, ReopenIfChanged());
    return (changed ? *changed : *this).WriteChunks(transfers);
  }

  absl::StatusOr<std::shared_ptr<const Source>> Resize(IndexSpan shape) const override {
    if (!info_.writable)
      return absl::FailedPreconditionError(absl::StrCat(info_.location, " is read-only"));
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<const ZarrArray> changed, ReopenIfChanged());
    if (changed) return changed->Resize(shape);
    ZarrDocuments documents = documents_;
    IXFORM_RETURN_IF_ERROR(SetShape(documents.array, shape));
    IXFORM_RETURN_IF_ERROR(OpenZarrArray(place_, documents, array_.context, access_).status());
    // First, so that a crash cannot leave old values for a later resize to bring back.
    IXFORM_RETURN_IF_ERROR(EraseOutside(shape));
    const auto rewrite = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
      if (current == nullptr) return absl::NotFoundError("the array is gone");
      IXFORM_ASSIGN_OR_RETURN(const Json before, ReadJson(*current));
      documents.array = before;
      IXFORM_RETURN_IF_ERROR(SetShape(documents.array, shape));
      std::string text(current->size(), '\0');
      IXFORM_RETURN_IF_ERROR(current->Read({{0, AsMutableBytes(text)}}));
      for (const char* key : {"shape", "chunks", "chunk_grid"}) {
        if (const Json& value = Member(documents.array, key); value != Member(before, key))
          text = ReplaceMember(text, key, value);
      }
      return std::vector{std::move(text)};
    };
    IXFORM_RETURN_IF_ERROR(At(place_.store->Update(place_.Key(documents.key()), true, rewrite),
                              place_.Locate(documents.key())));
    return Make(place_, documents, array_.context, access_);
  }

  static absl::StatusOr<std::shared_ptr<const ZarrArray>> Make(const ZarrPlace& place,
                                                               const ZarrDocuments& documents,
                                                               const Context& context,
                                                               ZarrAccess access) {
    IXFORM_ASSIGN_OR_RETURN(ZarrMetadata metadata, ParseZarrMetadata(documents));
    auto array = std::make_shared<ZarrArray>(place, documents, std::move(metadata), access);
    IXFORM_RETURN_IF_ERROR(array->Initialize(context));
    return array;
  }

 private:
  using Format = std::shared_ptr<const ChunkFormat>;

  class Finder : public ChunkFinder {
   public:
    explicit Finder(const ZarrArray& array) : array_(array) {}

    absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead first_read) const override {
      StoredChunk stored;
      IXFORM_ASSIGN_OR_RETURN(stored.format, array_.FormatOf(chunk));
      const ByteRange range = first_read(*stored.format);
      const Store& store = *array_.place_.store;
      IXFORM_ASSIGN_OR_RETURN(stored.handle, store.Open(array_.KeyOf(chunk), range));
      if (!stored.handle && !array_.metadata_.separator_is_declared) {
        // Old nested stores do not say that they are nested.
        IXFORM_ASSIGN_OR_RETURN(
            stored.handle,
            store.Open(array_.place_.Key(array_.metadata_.ChunkKey(chunk, '/')), range));
      }
      return stored;
    }

    std::string Name(IndexSpan chunk) const override {
      return Locate(*array_.place_.store, array_.KeyOf(chunk));
    }

   private:
    const ZarrArray& array_;
  };

  std::string KeyOf(IndexSpan chunk) const {
    return place_.Key(metadata_.ChunkKey(chunk, metadata_.separator));
  }

  absl::StatusOr<Format> BuildFormat(IndexSpan shape) const {
    IXFORM_ASSIGN_OR_RETURN(ChunkFormat format, BuildChunkFormat(metadata_, shape, array_.context));
    return std::make_shared<const ChunkFormat>(std::move(format));
  }

  absl::StatusOr<Format> FormatOf(IndexSpan chunk) const {
    const RankVector<Index> shape = metadata_.grid.ChunkShape(chunk);
    return shape == usual_format_->shape ? usual_format_ : BuildFormat(shape);
  }

  absl::Status CheckShardSizes() const {
    for (int d = 0; d < metadata_.grid.rank(); ++d) {
      const Index inner = usual_format_->shard->inner.shape[d];
      for (const GridAxis::Run& run : metadata_.grid[d].runs()) {
        if (run.size % inner != 0)
          return InvalidArgument("chunks of size ", inner, " do not divide shards of size ",
                                 run.size);
      }
    }
    return absl::OkStatus();
  }

  // A writer must follow the keys that are there.
  absl::Status FindSeparator() {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                            place_.store->List(place_.folder));
    const auto is_nested = [](const std::string& name) {
      return name.find_first_not_of("0123456789") == name.size() - 1 && name.ends_with('/');
    };
    metadata_.separator = std::ranges::any_of(names, is_nested) ? '/' : '.';
    metadata_.separator_is_declared = true;
    return absl::OkStatus();
  }

  // Null if the stored metadata is still what this array was opened with.
  absl::StatusOr<std::shared_ptr<const ZarrArray>> ReopenIfChanged() const {
    IXFORM_ASSIGN_OR_RETURN(std::optional<Json> now, place_.ReadJson(documents_.key()));
    if (!now) return absl::NotFoundError(absl::StrCat(info_.location, ": the array is gone"));
    if (*now == documents_.array || DumpJson(*now) == DumpJson(documents_.array)) return nullptr;
    IXFORM_ASSIGN_OR_RETURN(
        auto array, Make(place_, {documents_.version, *std::move(now), documents_.attributes},
                         array_.context, access_));
    if (array->info_.dtype != info_.dtype || array->info_.domain.rank() != info_.domain.rank()) {
      return absl::FailedPreconditionError(
          absl::StrCat(info_.location, " has been replaced by an array of another type or rank"));
    }
    return array;
  }

  absl::Status WriteChunks(absl::Span<const Transfer> transfers) const {
    ChunkQueue queue;
    IXFORM_RETURN_IF_ERROR(At(queue.Start(transfers, array_.grid), info_.location));
    // A shard is held whole while it is rewritten.
    const Index object_bytes = SaturatingProduct(usual_format_->shape, info_.dtype.item_size());
    return queue.ForEach(
        array_.Width(queue.size(), object_bytes), [&](const ChunkWork& work) -> absl::Status {
          const Transfers local = work.Localize();
          IXFORM_ASSIGN_OR_RETURN(const Format format, FormatOf(work.chunk()));
          const RankVector<Index> inside = array_.grid.ClippedShape(work.chunk());
          return Replace(KeyOf(work.chunk()), !work.CoversChunk(), [&](const Handle* current) {
            return RewriteChunk(array_, *format, inside, current, local);
          });
        });
  }

  absl::Status Replace(const std::string& key, bool needs_current, Store::Updater update) const {
    const absl::Status status = place_.store->Update(key, needs_current, update);
    const std::string name = Locate(*place_.store, key);
    if (ChunkCache* cache = array_.context.internal_cache()) cache->Invalidate(CachePrefix(name));
    return At(status, name);
  }

  // A rectilinear axis grows by repeating its last size.
  absl::Status SetShape(Json& array, IndexSpan shape) const {
    array["shape"] = shape;
    RankVector<GridAxis> axes;
    for (int d = 0; d < metadata_.grid.rank(); ++d) {
      GridAxis& axis = axes.emplace_back(metadata_.grid[d]);
      if (axis.regular_size() != 0 || axis.extent().size() >= shape[d]) continue;
      std::vector<GridAxis::Run> runs = axis.runs();
      const Index size = runs.empty() ? usual_format_->shape[d] : runs.back().size;
      runs.push_back({size, CeilDiv(shape[d] - axis.extent().size(), size)});
      IXFORM_ASSIGN_OR_RETURN(axis, GridAxis::Rectilinear(runs));
    }
    // Also where a chunk size of 0 was forgiven.
    if (documents_.version == 3) array["chunk_grid"] = GridToJson(ChunkGrid(std::move(axes)));
    if (documents_.version == 2) array["chunks"] = IndexSpan(usual_format_->shape);
    return absl::OkStatus();
  }

  // Visits the objects that exist, so it costs nothing for those that were never written.
  absl::Status EraseOutside(IndexSpan shape) const {
    if (std::ranges::equal(shape, metadata_.shape, std::greater_equal())) return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                            ListRecursively(*place_.store, place_.folder));
    const ChunkGrid kept = array_.grid.Clip(shape);
    for (const std::string& key : keys) {
      const std::optional<RankVector<Index>> chunk = metadata_.ParseChunkKey(key);
      if (!chunk) continue;
      bool outside = false;
      for (int d = 0; d < kept.rank(); ++d) {
        outside |= kept[d].extent().empty() ||
                   (*chunk)[d] > kept[d].ChunkOf(kept[d].extent().inclusive_max());
      }
      IXFORM_RETURN_IF_ERROR(
          outside ? Replace(place_.Key(key), false, [](const Handle*) { return Store::Contents(); })
                  : FillOutside(*chunk, shape));
    }
    return absl::OkStatus();
  }

  absl::Status FillOutside(IndexSpan chunk, IndexSpan shape) const {
    std::string_view text = metadata_.fill;
    void* element = info_.dtype.is_variable_length() ? static_cast<void*>(&text)
                                                     : const_cast<char*>(text.data());
    RankVector<Dimension> box;
    for (int d = 0; d < array_.grid.rank(); ++d)
      box.push_back({Intersect(array_.grid[d].Bounds(chunk[d]), array_.grid[d].extent())});
    std::vector<Transfer> slabs;
    for (int d = 0; d < array_.grid.rank(); ++d) {
      RankVector<Dimension> slab = box;
      slab[d].interval = Intersect(box[d].interval, {{}, shape[d], kInfIndex});
      const IndexDomain domain({}, std::move(slab));
      if (domain.empty()) continue;
      slabs.push_back({IndexTransform::Identity(domain),
                       {static_cast<std::byte*>(element), {}, IndexTransform({}, domain, {})}});
    }
    return slabs.empty() ? absl::OkStatus() : WriteChunks(slabs);
  }

  const ZarrPlace place_;
  const ZarrDocuments documents_;
  ZarrMetadata metadata_;
  const ZarrAccess access_;
  Format usual_format_;  // That of the first chunk, and on a regular grid of every chunk.
};

}  // namespace

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, ZarrAccess access) {
  IXFORM_ASSIGN_OR_RETURN(auto array, At(ZarrArray::Make(place, documents, context, access),
                                         place.Locate(documents.key())));
  return View(std::move(array));
}

}  // namespace ixform::internal
