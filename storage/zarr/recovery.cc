#include "ixform/storage/zarr/recovery.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/store/file_writing.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/group_append.h"
#include "ixform/storage/zarr/reshape.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::Status Replace(Claim& claim, Work work, bool has_attributes, const Context& context) {
  const ZarrPlace& place = claim.place();
  // Other programs believe consolidated metadata, so it must not name chunks that are erased.
  if (work.replacement && !work.garbage.empty())
    IXFORM_RETURN_IF_ERROR(RefreshConsolidated(place, Scope::kNode, context));
  const ZarrPlace staging = place.Below(kStagingFolder);
  std::vector<std::string> staged;
  if (work.replacement && work.has_scratch) {
    IXFORM_ASSIGN_OR_RETURN(staged, ListRecursively(*place.store, staging.folder));
    std::ranges::sort(staged);
  }
  // A delete that reaches a bucket late would erase the new chunk, which replaces the old anyway.
  for (const ChunkKeys& keys : work.garbage)
    IXFORM_RETURN_IF_ERROR(EraseChunks(claim, keys, context, /*spared=*/staged));
  if (!work.replacement) return absl::OkStatus();
  if (has_attributes) IXFORM_RETURN_IF_ERROR(place.Delete(".zattrs"));
  // From here on the keys of the old chunks may hold new ones.
  work.garbage.clear();
  IXFORM_RETURN_IF_ERROR(claim.Record(work.ToJson()));
  IXFORM_RETURN_IF_ERROR(ForEachKey(claim, staged, context, [&](const std::string& key) {
    return At(place.store->Move(staging.Key(key), place.Key(key)), place.Locate(key));
  }));
  IXFORM_RETURN_IF_ERROR(claim.Keep());
  const NewFilesLike like(*place.store, place.Key(kClaimKey));
  return Publish(place, *work.replacement);
}

// Leaves the record as it is.
absl::Status FinishWork(Claim& claim, const Work& work, const Context& context) {
  const ZarrPlace& place = claim.place();
  if (!work.appended.empty()) return SettleGroupAppend(claim, work.appended, context);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, place.List());
  const auto has = [&](std::string_view name) { return absl::c_linear_search(names, name); };
  const bool has_node = std::ranges::any_of(kNodeKeys, has);
  if (!has_node) {
    IXFORM_RETURN_IF_ERROR(Replace(claim, work, has(".zattrs"), context));
  } else if (work.extent) {
    // The dead owner may have stored a smaller shape than the consolidated metadata has.
    IXFORM_RETURN_IF_ERROR(RefreshConsolidated(place, Scope::kNode, context));
    return EraseBeyondShape(claim, *work.extent, context);
  }
  if (work.has_scratch)
    IXFORM_RETURN_IF_ERROR(EraseScratch(claim, place.Below(kScratchFolder), context));
  if (!has_node && !work.replacement) return absl::OkStatus();
  return RefreshConsolidated(place, Scope::kTree, context);
}

// The group whose unfinished append the claimed array is a part of, if there is one.
absl::StatusOr<std::optional<ZarrPlace>> FindAppendingGroup(const Claim& claim,
                                                            const Context& context) {
  const int levels = Work::Of(claim).value_or(Work()).levels_to_group;
  if (levels == 0) return std::nullopt;
  ZarrPlace group = claim.place();
  for (int i = 0; i < levels; ++i) {
    if (!Ascend(group, context)) return std::nullopt;
  }
  IXFORM_ASSIGN_OR_RETURN(const std::optional<ClaimMark> mark, Claim::Peek(group));
  if (!mark || !mark->work.contains("appended")) return std::nullopt;
  return group;
}

}  // namespace

NodeText NodeText::Of(const ZarrDocuments& documents) {
  return {std::string(documents.key()), DumpJson(documents.array, 2),
          documents.version == 2 ? DumpJson(documents.attributes, 2) : ""};
}

absl::StatusOr<Work> Work::Of(const Claim& claim) {
  return At(From(claim.work()), claim.place().Locate(kClaimKey));
}

absl::StatusOr<Work> Work::From(const Json& saved) {
  // The first release did not record what it was writing, but it used only these forms of key.
  if (saved.is_null()) return Work{.garbage = {{true, '/'}, {false, '.'}}};
  Work work{.has_scratch = saved.contains("scratch")};
  for (const Json& keys : Member(saved, "garbage")) {
    IXFORM_ASSIGN_OR_RETURN(work.garbage.emplace_back(), ChunkKeys::FromJson(keys));
  }
  if (const Json& node = Member(saved, "replacement"); !node.is_null()) {
    work.replacement = {Member(node, "key") == ".zarray" ? ".zarray" : "zarr.json",
                        ToText(Member(node, "text")), ToText(Member(node, "attributes"))};
  }
  if (const Json& extent = Member(saved, "extent"); !extent.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(work.extent, ParseSizes(extent, "extent"));
  }
  for (const Json& member : Member(saved, "members")) work.members.push_back(ToText(member));
  for (const Json& path : Member(saved, "appended")) work.appended.push_back(ToText(path));
  for (const std::string& key : work.members) IXFORM_RETURN_IF_ERROR(CheckKey(key));
  for (const std::string& key : work.appended) IXFORM_RETURN_IF_ERROR(CheckKey(key));
  work.levels_to_group = std::clamp(IntegerOption(saved, "levels_to_group", 0), 0, kMaxGroupDepth);
  return work;
}

Json Work::ToJson() const {
  Json saved = Json::object();
  for (const ChunkKeys& keys : garbage) saved["garbage"].push_back(keys.ToJson());
  if (replacement) {
    saved["replacement"] = {{"key", replacement->key},
                            {"text", replacement->text},
                            {"attributes", replacement->attributes}};
  }
  if (has_scratch) saved["scratch"] = true;
  if (extent) saved["extent"] = IndexSpan(*extent);
  if (!members.empty()) saved["members"] = members;
  if (!appended.empty()) saved["appended"] = appended;
  if (levels_to_group > 0) saved["levels_to_group"] = levels_to_group;
  return saved;
}

absl::StatusOr<std::unique_ptr<Claim>> OwnPlace(const ZarrPlace& place, Claim::Purpose purpose,
                                                const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim, Claim::Take(place, purpose));
  IXFORM_ASSIGN_OR_RETURN(const std::optional<ZarrPlace> group,
                          FindAppendingGroup(*claim, context));
  if (group) {
    // A group is claimed before its arrays.
    claim.reset();
    IXFORM_RETURN_IF_ERROR(SettleAndRelease(*group, context));
    IXFORM_ASSIGN_OR_RETURN(claim, Claim::Take(place, purpose));
  }
  if (claim->work() != Json::object()) IXFORM_RETURN_IF_ERROR(Settle(*claim, context));
  return claim;
}

absl::Status SettleAndRelease(const ZarrPlace& place, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                          OwnPlace(place, Claim::Purpose::kChange, context));
  return claim->Release();
}

absl::Status Settle(Claim& claim, const Context& context) {
  // A damaged record says nothing that could be relied on, and must not block the array.
  const Work work = Work::Of(claim).value_or(Work());
  IXFORM_RETURN_IF_ERROR(FinishWork(claim, work, context));
  return claim.Record(Work{.members = work.members}.ToJson());
}

absl::Status GiveUpWork(Claim& claim, const Context& context, bool releases) {
  return Uninterrupted([&]() -> absl::Status {
    IXFORM_RETURN_IF_ERROR(claim.Check());
    IXFORM_ASSIGN_OR_RETURN(const Work work, Work::Of(claim));
    IXFORM_RETURN_IF_ERROR(FinishWork(claim, work, context));
    return releases ? claim.Release() : absl::OkStatus();
  });
}

absl::Status SettleAbandonedAppend(const ZarrPlace& group, const Context& context) {
  if (!group.store->traits().writable) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const std::optional<ClaimMark> mark, Claim::Peek(group));
  if (!mark || !mark->work.contains("appended") || Claim::HasLiveOwner(group, *mark))
    return absl::OkStatus();
  return SettleAndRelease(group, context);
}

absl::Status ForEachKey(Claim& claim, const std::vector<std::string>& keys, const Context& context,
                        absl::FunctionRef<absl::Status(const std::string&)> change) {
  const ZarrPlace& place = claim.place();
  const int width = std::max(context.threads(), place.store->traits().requests_in_flight);
  absl::Status status = ParallelFor(std::ssize(keys), width, [&](Index i) -> absl::Status {
    IXFORM_RETURN_IF_ERROR(claim.Keep());
    return change(keys[i]);
  });
  ForgetChunks(context, place.Identify());
  return status;
}

absl::Status EraseChunks(Claim& claim, const ChunkKeys& keys, const Context& context,
                         absl::Span<const std::string> spared) {
  const ZarrPlace& place = claim.place();
  IXFORM_ASSIGN_OR_RETURN(FoundChunks found, FindChunks(place, keys));
  std::erase_if(found.keys,
                [&](const std::string& key) { return std::ranges::binary_search(spared, key); });
  IXFORM_RETURN_IF_ERROR(ForEachKey(claim, found.keys, context,
                                    [&](const std::string& key) { return place.Delete(key); }));
  // An empty folder would be in the way of a chunk of lower rank.
  for (const std::string& folder : found.folders)
    IXFORM_RETURN_IF_ERROR(At(place.store->Prune(place.Key(folder)), place.Locate(folder)));
  return absl::OkStatus();
}

absl::Status Publish(const ZarrPlace& place, const NodeText& node) {
  return place.Edit(
      node.key, [&](const std::optional<std::string>& there) -> absl::StatusOr<std::string> {
        // The same text is this writer's own, from a request whose reply was lost.
        if (there && *there != node.text)
          return absl::AlreadyExistsError("another writer has just made an array or group here");
        if (!there && !node.attributes.empty())
          IXFORM_RETURN_IF_ERROR(Put(*place.store, place.Key(".zattrs"), node.attributes));
        return node.text;
      });
}

absl::Status EraseScratch(Claim& claim, const ZarrPlace& scratch, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                          ListRecursively(*scratch.store, scratch.folder));
  IXFORM_RETURN_IF_ERROR(ForEachKey(claim, keys, context,
                                    [&](const std::string& key) { return scratch.Delete(key); }));
  return At(scratch.store->Prune(scratch.folder), scratch.Locate());
}

absl::StatusOr<bool> ExplainOrFinish(const ZarrPlace& place, bool may_write,
                                     const Context& context) {
  const std::optional<ClaimMark> mark = Claim::Peek(place).value_or(std::nullopt);
  if (!mark) return false;
  if (mark->work.contains("replacement")) {
    if (!may_write) {
      return DataLoss(place.Locate(),
                      " is in the middle of being replaced; if that was interrupted, opening it "
                      "for writing finishes it");
    }
    IXFORM_RETURN_IF_ERROR(SettleAndRelease(place, context));
    return true;
  }
  if (!mark->is_copy) return false;
  return DataLoss(place.Locate(),
                  " is an incomplete copy: it was interrupted, or is still running");
}

}  // namespace ixform::internal
