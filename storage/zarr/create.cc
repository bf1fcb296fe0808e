#include "ixform/storage/zarr/create.h"

#include <algorithm>
#include <iterator>

#include "absl/algorithm/container.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/store/file_writing.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/zarr/array.h"
#include "ixform/storage/zarr/compose.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/writers_lease.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Enough that a write does not outlast them all.
constexpr int kGenerations = 16;

absl::Status Exists(const ZarrPlace& place, std::string_view what) {
  return absl::AlreadyExistsError(absl::StrCat(place.Locate(), " already holds ", what));
}

// The metadata of the array in a folder: none, or even both versions, with the one that counts
// last. It fails if there is a group.
absl::StatusOr<std::vector<ZarrDocuments>> FindArray(const ZarrPlace& place, bool overwrite) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, place.List());
  if (absl::c_linear_search(names, ".zgroup")) return Exists(place, "a group");
  std::vector<ZarrDocuments> found;
  for (ZarrDocuments documents : {ZarrDocuments{2}, ZarrDocuments{3}}) {
    if (!absl::c_linear_search(names, documents.key())) continue;
    absl::StatusOr<Document> stored = place.Read(documents.key());
    if (stored.ok() && !stored->value) continue;
    if (stored.ok() && Member(*stored->value, "node_type") == "group")
      return Exists(place, "a group");
    if (!overwrite) return Exists(place, "an array; ask to overwrite it");
    IXFORM_RETURN_IF_ERROR(
        At(stored.status(), "nothing is overwritten whose metadata cannot be read"));
    documents.array = *std::move(stored->value);
    documents.array_version = stored->version;
    found.push_back(std::move(documents));
  }
  return found;
}

// Other files would be taken for the new array's chunks, or lost under them.
absl::Status CheckRoom(const ZarrPlace& place, const ChunkKeys& keys,
                       const std::vector<ChunkKeys>& old) {
  IXFORM_ASSIGN_OR_RETURN(FoundChunks found, FindChunks(place, keys));
  for (const std::string& obstacle : found.obstacles) {
    if (!obstacle.ends_with('/')) {
      found.keys.push_back(obstacle);
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> inside,
                            ListRecursively(*place.store, place.Key(obstacle)));
    for (const std::string& key : inside) found.keys.push_back(obstacle + key);
    if (inside.empty())
      IXFORM_RETURN_IF_ERROR(At(place.store->Prune(place.Key(obstacle)), place.Locate(obstacle)));
  }
  for (const std::string& key : found.keys) {
    if (std::ranges::any_of(old,
                            [&](const ChunkKeys& each) { return each.Parse(key).has_value(); }))
      continue;
    return Exists(place,
                  absl::StrCat("files such as ", key,
                               old.empty() ? ", but no array" : ", which are not its array's"));
  }
  return absl::OkStatus();
}

// Where writers are not kept apart, a chunk of the old array may arrive at any time. That is only
// a late write if it suits the new array too.
absl::Status CheckLateChunksSuit(const ZarrArray& old, const ZarrDocuments& documents) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer next,
                          ZarrArray::Make(old.place(), documents, old.context(), {}));
  const bool suit =
      FindChange(old, *next).empty() &&
      std::ranges::equal(old.metadata().shape, next->metadata().shape, std::less_equal());
  if (suit) return absl::OkStatus();
  return At(old.place().store->CheckExclusion(old.place().folder), old.place().Locate(),
            " is not replaced by an array that is stored differently");
}

absl::Status Finish(Claim& claim, const absl::Status& tidied) {
  return At(tidied.ok() ? claim.Release() : tidied, claim.place().Locate(), " has been made, but");
}

}  // namespace

ArrayDraft::ArrayDraft(std::unique_ptr<Claim> claim, ZarrDocuments documents, Context context)
    : claim_(std::move(claim)), documents_(std::move(documents)), context_(std::move(context)) {}

absl::StatusOr<View> ArrayDraft::Preview(const ZarrPlace& place, const ZarrDocuments& documents,
                                         const Context& context) {
  if (!place.store->traits().writable)
    return absl::FailedPreconditionError(absl::StrCat(place.Locate(), " is read-only"));
  return OpenZarrArray(place, documents, context, {{.writable = true}});
}

absl::StatusOr<ArrayDraft> ArrayDraft::Start(const ZarrPlace& place, const ZarrDocuments& documents,
                                             bool overwrite, Claim::Purpose purpose,
                                             const Context& context) {
  // Once before the claim, so that a plain refusal writes nothing.
  IXFORM_ASSIGN_OR_RETURN(const std::vector<ZarrDocuments> earlier, FindArray(place, overwrite));
  for (const ZarrDocuments& old : earlier) {
    const absl::StatusOr<ZarrArray::Pointer> array = ZarrArray::Make(place, old, context, {});
    if (!array.ok()) continue;
    IXFORM_RETURN_IF_ERROR(CheckLateChunksSuit(**array, documents));
    IXFORM_RETURN_IF_ERROR(AwaitEarlierWrites(View(*array)));
  }
  StoreEarlierAppends({place.Identify()});
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim, OwnPlace(place, purpose, context));
  ArrayDraft draft(std::move(claim), documents, context);
  if (purpose == Claim::Purpose::kCopy) draft.refusing_since_ = std::chrono::steady_clock::now();
  IXFORM_ASSIGN_OR_RETURN(const std::vector<ZarrDocuments> found, FindArray(place, overwrite));
  for (const ZarrDocuments& old : found) {
    IXFORM_ASSIGN_OR_RETURN(
        const ZarrMetadata metadata,
        At(ParseZarrMetadata(old),
           "nothing is overwritten whose metadata cannot be read: ", place.Locate(old.key())));
    absl::c_move(ChunkKeys::Of(metadata), std::back_inserter(draft.old_));
    draft.old_shape_ = metadata.shape;
    draft.old_documents_.emplace_back(old.key());
    draft.generation_ = old.array_version.generation % kGenerations + 1;
    // The claim outlasts the old files, even in a crash, and the new ones take after it.
    IXFORM_RETURN_IF_ERROR(
        At(CopyPermissions(*place.store, place.Key(old.key()), place.Key(kClaimKey)),
           place.Locate(kClaimKey)));
  }
  IXFORM_ASSIGN_OR_RETURN(const ZarrMetadata metadata, ParseZarrMetadata(documents));
  IXFORM_RETURN_IF_ERROR(CheckRoom(place, ChunkKeys::Of(metadata)[0], draft.old_));
  return draft;
}

// One array can be reached through stores of different identities, so its shape has to tell.
absl::Status ArrayDraft::CheckHasAllRows(const View& source) const {
  if (!replaces()) return absl::OkStatus();
  const std::vector<const Source*> all = AllSources(*source.source());
  return ParallelFor(std::ssize(all), kFilesInFlight, [&](Index i) -> absl::Status {
    const ChunkedSource* array = all[i]->internal_chunked();
    const RankVector<Index> seen = all[i]->info().domain.shape();
    if (array == nullptr || seen.size() != old_shape_.size() || seen == old_shape_)
      return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> now, array->FindStoredShape());
    if (now != old_shape_) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(array->info().location, " has changed since it was opened; open it again"));
  });
}

absl::StatusOr<View> ArrayDraft::OpenToFill() {
  const ZarrPlace& place = claim_->place();
  const ZarrAccess access{{.writable = true}, claim_.get(), /*starts_empty=*/true};
  if (place.store->traits().is_transactional) {
    if (replaces()) {
      return Unsupported("this store has no room for a copy beside the array that it replaces, ",
                         place.Locate(), "; copy to another name");
    }
    IXFORM_RETURN_IF_ERROR(internal::Publish(place, NodeText::Of(documents_)));
    is_published_ = true;
    return OpenZarrArray(place, documents_, context_, access);
  }
  work_.has_scratch = true;
  if (!replaces()) {
    IXFORM_ASSIGN_OR_RETURN(const ZarrMetadata metadata, ParseZarrMetadata(documents_));
    work_.garbage = ChunkKeys::Of(metadata);
  }
  IXFORM_RETURN_IF_ERROR(claim_->Record(work_.ToJson()));
  return OpenZarrArray(replaces() ? place.Below(kStagingFolder) : place, documents_, context_,
                       access);
}

absl::Status ArrayDraft::Publish() {
  const ZarrPlace& place = claim_->place();
  ForgetChunks(context_, place.Identify());
  if (replaces()) {
    work_.garbage = old_;
    work_.replacement = NodeText::Of(documents_);
    work_.replacement->text.append(generation_, '\n');
  }
  // Recording also proves that the chunks are still this copy's.
  if (replaces() || work_.has_scratch) {
    absl::Status recorded = claim_->Record(work_.ToJson());
    if (recorded.ok() && replaces()) {
      recorded =
          WritersLease::Outwait(*place.store, refusing_since_.value_or(WritersLease::Clock::now()));
    }
    if (!recorded.ok()) {
      Abandon().IgnoreError();
      return recorded;
    }
  }
  if (!replaces()) {
    if (work_.has_scratch)
      IXFORM_RETURN_IF_ERROR(At(place.store->Prune(place.Key(kScratchFolder)), place.Locate()));
    IXFORM_RETURN_IF_ERROR(internal::Publish(place, NodeText::Of(documents_)));
    return Finish(*claim_, RefreshConsolidated(place, Scope::kNode, context_));
  }
  const WritersLease::Suspension suspension;
  // A request that is interrupted may still take effect, and this one decides the way on.
  for (const std::string& key : old_documents_)
    IXFORM_RETURN_IF_ERROR(Uninterrupted([&] { return place.Delete(key); }));
  const absl::Status settled = Settle(*claim_, context_);
  if (settled.ok()) return Finish(*claim_, settled);
  if (absl::IsCancelled(settled) && GiveUpWork(*claim_, context_).ok())
    return At(settled, place.Locate(), " has been replaced, but");
  return At(settled, "the replacement is cut short, and opening ", place.Locate(),
            " for writing finishes it");
}

absl::Status ArrayDraft::Abandon() {
  if (is_published_) {
    return Uninterrupted([&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const ZarrMetadata metadata, ParseZarrMetadata(documents_));
      IXFORM_RETURN_IF_ERROR(EraseChunks(*claim_, ChunkKeys::Of(metadata)[0], context_));
      return claim_->place().Delete(documents_.key());
    });
  }
  if (!work_.has_scratch) return absl::OkStatus();
  return GiveUpWork(*claim_, context_, /*releases=*/replaces());
}

absl::StatusOr<View> CreateZarrArray(const ZarrPlace& place, IndexSpan shape, const DataType& dtype,
                                     const CreateOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrDocuments documents,
                          ComposeZarrDocuments(shape, dtype, options, context));
  IXFORM_RETURN_IF_ERROR(ArrayDraft::Preview(place, documents, context).status());
  IXFORM_ASSIGN_OR_RETURN(ArrayDraft draft, ArrayDraft::Start(place, documents, options.overwrite,
                                                              Claim::Purpose::kChange, context));
  IXFORM_RETURN_IF_ERROR(draft.Publish());
  return OpenPublished(place, documents, context, options.sync);
}

absl::StatusOr<View> OpenPublished(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, bool sync) {
  const ZarrAccess access{{.writable = true, .sync = sync}};
  // Only reading it back tells its version. Another writer may have changed it already.
  const absl::StatusOr<ZarrArray::Pointer> stored =
      ZarrArray::Load(place, documents.version, context, access);
  if (absl::IsCancelled(stored.status())) return stored.status();
  if (stored.ok() && SameJson((*stored)->documents().array, documents.array)) return View(*stored);
  return OpenZarrArray(place, documents, context, access);
}

absl::Status CheckNoNode(const ZarrPlace& place) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, place.List());
  const bool has_node = absl::c_find_first_of(names, kNodeKeys) != names.end();
  return has_node ? Exists(place, "an array or a group") : absl::OkStatus();
}

absl::StatusOr<NodeText> ComposeGroup(const Json& attributes, int version) {
  if (version != 2 && version != 3)
    return InvalidArgument("the Zarr format is ", version, ", not 2 or 3");
  if (!attributes.is_null() && !attributes.is_object())
    return InvalidArgument("the attributes are not an object");
  const Json given = attributes.is_null() ? Json::object() : attributes;
  const std::string v3 =
      DumpJson({{"zarr_format", 3}, {"node_type", "group"}, {"attributes", given}}, 2);
  IXFORM_RETURN_IF_ERROR(At(ParseJson(v3).status(), "the attributes"));
  if (version == 3) return NodeText{"zarr.json", v3};
  return NodeText{".zgroup", DumpJson({{"zarr_format", 2}}, 2), DumpJson(given, 2)};
}

absl::Status PublishGroup(Claim& claim, const NodeText& group, const Context& context) {
  IXFORM_RETURN_IF_ERROR(CheckNoNode(claim.place()));
  IXFORM_RETURN_IF_ERROR(Publish(claim.place(), group));
  return Finish(claim, RefreshConsolidated(claim.place(), Scope::kTree, context));
}

absl::Status CreateZarrGroup(const ZarrPlace& place, const Json& attributes, int version,
                             const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const NodeText group, ComposeGroup(attributes, version));
  if (!place.store->traits().writable)
    return absl::FailedPreconditionError(absl::StrCat(place.Locate(), " is read-only"));
  IXFORM_RETURN_IF_ERROR(CheckNoNode(place));
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                          OwnPlace(place, Claim::Purpose::kChange, context));
  return PublishGroup(*claim, group, context);
}

}  // namespace ixform::internal
