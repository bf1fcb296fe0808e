#include "ixform/storage/zarr/array.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/zarr/attributes.h"
#include "ixform/storage/zarr/chunk_keys.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/description.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/storage/zarr/reshape.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Whether the chunks that both arrays have are stored alike. Only a resize changes a grid, by
// adding chunks to a rectilinear axis.
bool StoreAlike(const ZarrMetadata& a, const ZarrMetadata& b) {
  if (a.dtype != b.dtype || a.shape.size() != b.shape.size() || a.fill != b.fill ||
      DumpJson(a.codecs) != DumpJson(b.codecs) || a.keys_start_with_c != b.keys_start_with_c ||
      (a.shape.size() > 1 && a.separator != b.separator)) {
    return false;
  }
  for (int d = 0; d < a.grid.rank(); ++d) {
    if (a.grid[d].regular_size() != b.grid[d].regular_size()) return false;
    const std::vector<GridAxis::Run> ours = a.grid[d].runs();
    const std::vector<GridAxis::Run> theirs = b.grid[d].runs();
    const size_t shared = std::min(ours.size(), theirs.size());
    for (size_t i = 0; i < shared; ++i) {
      if (ours[i].size != theirs[i].size) return false;
      if (i + 1 < shared && ours[i].count != theirs[i].count) return false;
    }
  }
  return true;
}

}  // namespace

class ZarrArray::Finder : public ChunkFinder {
 public:
  explicit Finder(const ZarrArray& array) : array_(array), place_(array.place_) {}

  absl::StatusOr<StoredChunk> Open(IndexSpan object, FirstRead first_read) const override {
    StoredChunk stored;
    IXFORM_ASSIGN_OR_RETURN(stored.format, array_.FormatOf(object));
    const ByteRange range = first_read(*stored.format);
    IXFORM_ASSIGN_OR_RETURN(stored.handle,
                            place_.store->Open(place_.Key(array_.KeyOf(object)), range));
    if (!stored.handle && !array_.metadata_.separator_is_declared) {
      // Old nested stores do not say that they are nested.
      IXFORM_ASSIGN_OR_RETURN(
          stored.handle,
          place_.store->Open(place_.Key(array_.metadata_.ChunkKey(object, '/')), range));
    }
    return stored;
  }

  std::optional<Store::Traits> traits() const override { return place_.store->traits(); }
  Format KnownFormat(IndexSpan object) const override {
    return array_.FormatOf(object).value_or(nullptr);
  }

  std::string Name(IndexSpan object) const override { return place_.Locate(array_.KeyOf(object)); }
  std::string CacheKey(IndexSpan object) const override { return array_.CacheKeyOf(object); }

 private:
  const ZarrArray& array_;
  const ZarrPlace& place_;
};

ZarrArray::ZarrArray(ZarrPlace place, ZarrDocuments documents, ZarrMetadata metadata,
                     ZarrAccess access)
    : place_(std::move(place)),
      documents_(std::move(documents)),
      metadata_(std::move(metadata)),
      access_(access) {}

absl::StatusOr<ZarrArray::Pointer> ZarrArray::Make(const ZarrPlace& place,
                                                   const ZarrDocuments& documents,
                                                   const Context& context,
                                                   const ZarrAccess& access) {
  const std::string name = place.Locate(documents.key());
  IXFORM_ASSIGN_OR_RETURN(ZarrMetadata metadata, At(ParseZarrMetadata(documents), name));
  auto array = std::make_shared<ZarrArray>(place, documents, std::move(metadata), access);
  IXFORM_RETURN_IF_ERROR(At(array->Initialize(context), name));
  return array;
}

absl::Status ZarrArray::Initialize(const Context& context) {
  array_ = {
      .grid = metadata_.grid.Clip(metadata_.shape),
      .dtype = metadata_.dtype,
      .fill = metadata_.fill,
      .stores_fill = metadata_.fill_value.is_null() || access_.options.missing == Missing::kRaise,
      .traits = place_.store->traits(),
      .context = context,
      .absent_is_error = access_.options.missing == Missing::kRaise};
  RankVector<Index> first = metadata_.grid.ChunkShape(RankVector<Index>(metadata_.shape.size(), 0));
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
  const bool writable = access_.options.writable && array_.traits.writable;
  if (writable && !metadata_.separator_is_declared) IXFORM_RETURN_IF_ERROR(FindSeparator());
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain,
                          IndexDomain::FromShape(metadata_.shape, metadata_.labels));
  info_ = {.domain = std::move(domain),
           .dtype = metadata_.dtype,
           .layout = std::move(layout),
           .writable = writable,
           .format = absl::StrCat("zarr", documents_.version),
           .location = place_.Locate(),
           .fill_value = metadata_.fill_value,
           .codecs = InnermostCodecs(metadata_.codecs),
           .notes = std::move(metadata_.notes)};
  info_.access = std::make_shared<Access>(Access{context, access_.options});
  DescribeZarrArray(documents_, metadata_.attributes, info_);
  return absl::OkStatus();
}

absl::Status ZarrArray::CheckShardSizes() const {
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
absl::Status ZarrArray::FindSeparator() {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, place_.store->List(place_.folder));
  const auto is_nested = [](const std::string& name) {
    return name.find_first_not_of("0123456789") == name.size() - 1 && name.ends_with('/');
  };
  metadata_.separator = std::ranges::any_of(names, is_nested) ? '/' : '.';
  metadata_.separator_is_declared = true;
  return absl::OkStatus();
}

absl::StatusOr<ZarrArray::Format> ZarrArray::BuildFormat(IndexSpan shape) const {
  IXFORM_ASSIGN_OR_RETURN(ChunkFormat format, BuildChunkFormat(metadata_, shape, array_.context));
  return std::make_shared<const ChunkFormat>(std::move(format));
}

absl::StatusOr<ZarrArray::Format> ZarrArray::FormatOf(IndexSpan object) const {
  const RankVector<Index> shape = metadata_.grid.ChunkShape(object);
  return shape == usual_format_->shape ? usual_format_ : BuildFormat(shape);
}

std::string ZarrArray::KeyOf(IndexSpan object) const {
  return metadata_.ChunkKey(object, metadata_.separator);
}

// With one separator, since a reader may not know which is in use.
std::string ZarrArray::CacheKeyOf(IndexSpan object) const {
  return place_.Identify(metadata_.ChunkKey(object, '.'));
}

absl::StatusOr<std::unique_ptr<ChunkFinder>> ZarrArray::StartRead(Index /*count*/) const {
  return std::make_unique<Finder>(*this);
}

absl::StatusOr<std::vector<RankVector<Index>>> ZarrArray::ListStored() const {
  if (array_.absent_is_error) return Source::ListStored();
  std::vector<RankVector<Index>> stored;
  for (const ChunkKeys& keys : ChunkKeys::Of(metadata_)) {
    // With many folders, listing would cost as much as asking for each object.
    const Index most_folders = SaturatingProduct(*keys.counts, 1) / 8 + kMaxRank;
    IXFORM_ASSIGN_OR_RETURN(const FoundChunks found, FindChunks(place_, keys, most_folders));
    if (!found.obstacles.empty())
      return DataLoss(place_.Locate(found.obstacles[0]), " is not a chunk");
    for (const std::string& key : found.keys) {
      RankVector<Index> object = *keys.Parse(key);
      if (std::ranges::equal(object, *keys.counts, std::less()))
        stored.push_back(std::move(object));
    }
  }
  return stored;
}

absl::Status ZarrArray::Write(absl::Span<const Transfer> transfers) const {
  if (!info_.writable) return Source::Write(transfers);
  if (access_.claim != nullptr) return WriteObjects(array_, *this, transfers);
  // If the array has grown, a chunk that seems to be covered at the edge may hold other data now.
  IXFORM_ASSIGN_OR_RETURN(const Pointer changed, ReopenIfChanged());
  const ZarrArray& current = changed ? *changed : *this;
  return WriteObjects(current.array_, current, transfers);
}

absl::Status ZarrArray::Replace(IndexSpan object, bool needs_current, Store::Updater update) const {
  const std::string key = KeyOf(object);
  Store::Contents ready;
  if (access_.starts_empty) {
    IXFORM_ASSIGN_OR_RETURN(ready, At(update(nullptr), place_.Locate(key)));
    if (!ready) return absl::OkStatus();
  }
  if (access_.claim != nullptr) IXFORM_RETURN_IF_ERROR(access_.claim->Keep());
  const absl::Status status =
      place_.store->Update(place_.Key(key), needs_current,
                           [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
                             if (ready) return std::exchange(ready, std::nullopt);
                             return update(current);
                           });
  if (ChunkCache* cache = array_.context.internal_cache())
    cache->Invalidate(CachePrefix(CacheKeyOf(object)));
  return status.ok() ? status : At(status, place_.Locate(key));
}

absl::Status ZarrArray::DeleteObject(IndexSpan object) const {
  return Replace(object, /*needs_current=*/false, [](const Handle*) { return Store::Contents(); });
}

absl::StatusOr<ZarrArray::Pointer> ZarrArray::ReopenIfChanged() const {
  IXFORM_ASSIGN_OR_RETURN(std::optional<Json> now, place_.ReadJson(documents_.key()));
  if (!now) return absl::NotFoundError(absl::StrCat(info_.location, ": the array is gone"));
  if (*now == documents_.array || DumpJson(*now) == DumpJson(documents_.array)) return nullptr;
  IXFORM_ASSIGN_OR_RETURN(Pointer array,
                          Make(place_, {documents_.version, *std::move(now), documents_.attributes},
                               array_.context, access_));
  if (!StoreAlike(metadata_, array->metadata_)) {
    return absl::FailedPreconditionError(
        absl::StrCat(info_.location,
                     " has been replaced by an array of another type or rank, or with other "
                     "chunks; open it again"));
  }
  return array;
}

absl::StatusOr<std::shared_ptr<const Source>> ZarrArray::Reshape(
    absl::FunctionRef<absl::StatusOr<Json>(const ZarrArray&, Claim&)> change) const {
  if (!info_.writable) return Source::Write({});
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                          OwnPlace(place_, Claim::Purpose::kChange, array_.context));
  IXFORM_ASSIGN_OR_RETURN(const Pointer changed, ReopenIfChanged());
  ZarrDocuments documents = documents_;
  IXFORM_ASSIGN_OR_RETURN(documents.array, change(changed ? *changed : *this, *claim));
  absl::Status tidied = RefreshConsolidated(place_, Scope::kNode, array_.context);
  if (tidied.ok()) tidied = claim->Release();
  IXFORM_RETURN_IF_ERROR(At(tidied, info_.location, " has its new shape and values, but"));
  return Make(place_, documents, array_.context, access_);
}

absl::StatusOr<std::shared_ptr<const Source>> ZarrArray::Resize(IndexSpan shape) const {
  return Reshape(
      [&](const ZarrArray& now, Claim& claim) { return ResizeArray(now, claim, shape); });
}

absl::StatusOr<std::shared_ptr<const Source>> ZarrArray::Append(const ConstArrayRef& values,
                                                                int axis) const {
  return Reshape(
      [&](const ZarrArray& now, Claim& claim) { return AppendToArray(now, claim, values, axis); });
}

absl::StatusOr<std::shared_ptr<const Source>> ZarrArray::UpdateAttributes(
    const Json& changes) const {
  if (!info_.writable) return Source::Write({});
  IXFORM_RETURN_IF_ERROR(ReopenIfChanged().status());
  ZarrDocuments documents = documents_;
  IXFORM_ASSIGN_OR_RETURN(
      Json attributes, UpdateZarrAttributes(place_, documents_.version, changes, array_.context));
  (documents.version == 3 ? documents.array["attributes"] : documents.attributes) =
      std::move(attributes);
  return Make(place_, documents, array_.context, access_);
}

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, const ZarrAccess& access) {
  IXFORM_ASSIGN_OR_RETURN(ZarrArray::Pointer array,
                          ZarrArray::Make(place, documents, context, access));
  return View(std::move(array));
}

}  // namespace ixform::internal
