#include "ixform/storage/zarr/array.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/file_writing.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/storage/store/write_fence.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/zarr/attributes.h"
#include "ixform/storage/zarr/chunk_keys.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/description.h"
#include "ixform/storage/zarr/guarded_io.h"
#include "ixform/storage/zarr/object_text.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/storage/zarr/reshape.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

std::string VersionOf(const ZarrDocuments& documents) {
  if (!documents.array_version.is_known)
    return Fingerprint(DumpJson(documents.array) + DumpJson(documents.attributes));
  return Fingerprint(
      absl::StrCat(documents.array_version.name, " ", documents.attributes_version.name));
}

absl::StatusOr<std::string> WithoutFillValue(const std::optional<std::string>& text) {
  if (!text) return absl::NotFoundError("the array is gone");
  ObjectText document(*text);
  document.Set("fill_value", "null");
  return document.ToString();
}

// An owner that stalls can lose its claim.
class ClaimWatcher final : public WriteFence::Watcher {
 public:
  explicit ClaimWatcher(Claim* claim) : claim_(claim) {}

  absl::Status CheckBeforeStoring() const override { return claim_->Keep(); }
  absl::Status CheckAfterStoring() const override {
    const absl::Status kept = claim_->Keep();
    return absl::IsAlreadyExists(kept) ? kept : absl::OkStatus();
  }

 private:
  Claim* const claim_;
};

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
  std::string CacheKey(IndexSpan object) const override {
    return CachePrefix(array_.CacheKeyOf(object)) + array_.info_.version;
  }

 private:
  const ZarrArray& array_;
  const ZarrPlace& place_;
};

ZarrArray::ZarrArray(ZarrPlace place, ZarrDocuments documents, ZarrMetadata metadata,
                     ZarrAccess access)
    : place_{std::move(place.store), std::move(place.folder)},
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

absl::StatusOr<ZarrArray::Pointer> ZarrArray::Load(const ZarrPlace& place, int version,
                                                   const Context& context,
                                                   const ZarrAccess& access) {
  ZarrDocuments documents{version};
  IXFORM_ASSIGN_OR_RETURN(Document array, place.Read(documents.key()));
  if (!array.value) return absl::NotFoundError(absl::StrCat(place.Locate(), ": no array is there"));
  documents.array = *std::move(array.value);
  documents.array_version = array.version;
  if (version == 2) {
    absl::StatusOr<Document> attributes = place.Read(".zattrs");
    // A bucket that may not be listed answers 403 for a missing key.
    if (absl::IsPermissionDenied(attributes.status())) attributes = Document();
    IXFORM_RETURN_IF_ERROR(attributes.status());
    documents.attributes = attributes->value.value_or(Json());
    documents.attributes_version = attributes->version;
  }
  return Make(place, documents, context, access);
}

absl::Status ZarrArray::Initialize(const Context& context) {
  array_ = {
      .grid = metadata_.grid.Clip(metadata_.shape),
      .dtype = metadata_.dtype,
      .fill = metadata_.fill,
      .stores_fill = metadata_.fill_value.is_null() || access_.options.missing == Missing::kRaise,
      .traits = place_.store->traits(),
      .context = context,
      .absent_is_error = access_.options.missing == Missing::kRaise,
      .shares_edges = access_.claim == nullptr};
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
  info_.version = VersionOf(documents_);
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
    // Some stores list nothing, or only a part, and do not say so.
    if (!found.shows_node) return Source::ListStored();
    if (!found.obstacles.empty())
      return DataLoss(place_.Locate(found.obstacles[0]), " is not a chunk");
    for (const std::string& key : found.keys) {
      RankVector<Index> object = *keys.Parse(key);
      if (std::ranges::equal(object, *keys.counts, std::less()))
        stored.push_back(std::move(object));
    }
  }
  IXFORM_RETURN_IF_ERROR(CheckIsCurrent());
  return stored;
}

absl::Status ZarrArray::Read(absl::Span<const Transfer> transfers, const Progress& progress) const {
  if (access_.claim != nullptr) return ReadChunks(transfers, progress);
  return GuardedRead(*this, transfers, progress);
}

absl::Status ZarrArray::CheckIsCurrent() const {
  const ReadScope scope;
  if (access_.claim != nullptr) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const MetadataWatch::Latest latest, watch_.Look());
  if (!latest->changed) return absl::OkStatus();
  const Transfer whole{IndexTransform::Identity(info_.domain)};
  return CheckStillInside(*latest->changed, {&whole, 1});
}

absl::StatusOr<RankVector<Index>> ZarrArray::FindStoredShape() const {
  IXFORM_ASSIGN_OR_RETURN(const MetadataWatch::Latest latest, watch_.Look());
  return (latest->changed ? *latest->changed : *this).metadata_.shape;
}

absl::Status ZarrArray::CheckStillInside(const ZarrArray& now,
                                         absl::Span<const Transfer> transfers) const {
  if (std::ranges::equal(metadata_.shape, now.metadata_.shape, std::less_equal()))
    return absl::OkStatus();
  for (const Transfer& transfer : transfers) {
    const absl::Status inside = Plan::Create(transfer.source, now.array_.grid).status();
    if (inside.ok()) continue;
    return Error(inside.code(), info_.location, " has shrunk to ", Tuple(now.metadata_.shape),
                 " since it was opened: ", inside.message());
  }
  return absl::OkStatus();
}

absl::Status ZarrArray::Write(absl::Span<const Transfer> transfers) const {
  if (!info_.writable) return Source::Write(transfers);
  if (access_.claim != nullptr) return WriteObjects(array_, *this, transfers);
  return GuardedWrite(*this, transfers);
}

absl::StatusOr<bool> ZarrArray::PrepareForPart() const {
  if (access_.starts_empty) return true;
  IXFORM_RETURN_IF_ERROR(At(place_.store->CheckExclusion(place_.folder), info_.location));
  return place_.store->traits().deletes_exclusively;
}

absl::Status ZarrArray::Replace(IndexSpan object, bool needs_current, Store::Updater update) const {
  const std::string key = KeyOf(object);
  Store::Contents ready;
  if (access_.starts_empty) {
    IXFORM_ASSIGN_OR_RETURN(ready, At(update(nullptr), place_.Locate(key)));
    if (!ready) return absl::OkStatus();
  }
  if (access_.claim != nullptr) IXFORM_RETURN_IF_ERROR(access_.claim->Keep());
  // An array that is not published yet has no metadata to go by.
  const bool is_draft = access_.starts_empty && access_.claim != nullptr;
  const NewFilesLike like(*place_.store, is_draft ? access_.claim->place().Key(kClaimKey)
                                                  : place_.Key(documents_.key()));
  const ClaimWatcher watcher(access_.claim);
  std::optional<WriteFence> fence;
  if (access_.claim != nullptr) fence.emplace(watcher, access_.starts_empty);
  absl::Status status =
      place_.store->Update(place_.Key(key), needs_current,
                           [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
                             absl::StatusOr<Store::Contents> contents =
                                 ready ? std::exchange(ready, std::nullopt) : update(current);
                             if (contents.ok()) has_stored_ = true;
                             return contents;
                           });
  if (fence) status = fence->Outcome(status);
  ForgetChunks(array_.context, CachePrefix(CacheKeyOf(object)));
  return status.ok() ? status : At(status, place_.Locate(key));
}

absl::StatusOr<ZarrArray::Pointer> ZarrArray::Change(
    absl::FunctionRef<absl::Status(const ZarrArray&, Claim&)> change) const {
  if (!info_.writable) return Source::Write({});
  IXFORM_RETURN_IF_ERROR(At(place_.store->CheckExclusion(place_.folder), info_.location));
  StoreEarlierAppends({identity()});
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                          OwnPlace(place_, Claim::Purpose::kChange, array_.context));
  IXFORM_ASSIGN_OR_RETURN(const MetadataWatch::Latest latest, watch_.Look());
  IXFORM_RETURN_IF_ERROR(change(latest->changed ? *latest->changed : *this, *claim));
  absl::StatusOr<Pointer> result = Load(place_, documents_.version, array_.context, access_);
  if (result.ok()) {
    if (absl::Status released = claim->Release(); !released.ok()) result = std::move(released);
  }
  return At(std::move(result), info_.location, " has been changed, but");
}

SourceEditor::Edited ZarrArray::Resize(IndexSpan shape) const {
  return Change([&](const ZarrArray& now, Claim& claim) -> absl::Status {
    const RankVector<Index>& stored = now.metadata_.shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (stored[d] <= metadata_.shape[d] || stored[d] <= shape[d]) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          info_.location, " has grown to ", Tuple(stored), " since it was opened, and the shape ",
          Tuple(shape), " would erase what was added; open it again"));
    }
    return ResizeArray(now, claim, shape);
  });
}

SourceEditor::Edited ZarrArray::Append(const ConstArrayRef& values, int axis) const {
  return Change([&](const ZarrArray& now, Claim& claim) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(Growth growth, Growth::Plan(now, claim, values.shape, axis));
    absl::Status status = NoThrow([&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const View tail, growth.Begin());
      IXFORM_RETURN_IF_ERROR(tail.Write(values));
      return growth.Commit();
    });
    if (status.ok()) {
      return At(RefreshConsolidated(place_, Scope::kNode, array_.context), info_.location,
                " has its new shape and values, but");
    }
    // If this fails too, the next writer erases what is left.
    growth.GiveUp().IgnoreError();
    return status;
  });
}

SourceEditor::Edited ZarrArray::UpdateAttributes(const Json& changes) const {
  IXFORM_ASSIGN_OR_RETURN(
      Pointer stored, Change([&](const ZarrArray& now, Claim&) -> absl::Status {
        if (WouldMakeZerosMissing(now.documents_, now.info_, changes))
          IXFORM_RETURN_IF_ERROR(place_.Edit(documents_.key(), WithoutFillValue));
        return UpdateZarrAttributes(place_, documents_.version, changes, array_.context).status();
      }));
  if (stored->metadata_.shape == metadata_.shape) return stored;
  // The caller keeps its selection, and so needs the shape that it had.
  ZarrDocuments documents{documents_.version, documents_.array, stored->documents_.attributes};
  documents.array["fill_value"] = Member(stored->documents_.array, "fill_value");
  if (documents.version == 3) documents.array["attributes"] = stored->metadata_.attributes;
  return Make(place_, documents, array_.context, access_);
}

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, const ZarrAccess& access) {
  IXFORM_ASSIGN_OR_RETURN(ZarrArray::Pointer array,
                          ZarrArray::Make(place, documents, context, access));
  return View(std::move(array));
}

}  // namespace ixform::internal
