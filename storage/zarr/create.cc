// Puts a new array in a store without harm to what is there.

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/chunk_cache.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {
namespace {

// Whether `key` is one that an array of either version, or a copy of one, may have.
bool BelongsToArray(std::string_view key) {
  constexpr std::string_view kMetadata[] = {"zarr.json", ".zarray", ".zattrs", kUnfinishedKey};
  return absl::c_linear_search(kMetadata, key) ||
         key.find_first_not_of("0123456789./", key.starts_with('c') ? 1 : 0) ==
             std::string_view::npos;
}

absl::Status Exists(const ZarrPlace& place, std::string_view what) {
  return absl::AlreadyExistsError(absl::StrCat(place.Locate(), " already holds ", what));
}

}  // namespace

absl::Status ClearZarrPlace(const ZarrPlace& place, const Context& context, bool overwrite) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          At(place.store->List(place.folder), place.Locate()));
  const auto has = [&](std::string_view name) { return absl::c_linear_search(names, name); };
  if (has(".zgroup") || Member(place.ReadJson("zarr.json").value_or(std::nullopt).value_or(Json()),
                               "node_type") == "group") {
    return Exists(place, "a group");
  }
  const bool has_array = has("zarr.json") || has(".zarray");
  if (has_array && !overwrite) return Exists(place, "an array; ask to overwrite it");
  IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                          ListRecursively(*place.store, place.folder));
  if (!has_array && !has(kUnfinishedKey)) {
    // Such files would be taken for the new array's chunks, or lost under them.
    std::erase(keys, ".zattrs");
    const auto found = std::ranges::find_if(keys, BelongsToArray);
    return found == keys.end()
               ? absl::OkStatus()
               : Exists(place, absl::StrCat("files such as ", *found, ", but no array"));
  }
  // With the mark there and the metadata gone first, an interruption leaves no array with holes.
  IXFORM_RETURN_IF_ERROR(Put(*place.store, place.Key(kUnfinishedKey), ""));
  for (const char* name : {".zarray", "zarr.json"}) {
    if (has(name)) IXFORM_RETURN_IF_ERROR(Put(*place.store, place.Key(name), std::nullopt));
  }
  std::erase_if(
      keys, [](const std::string& key) { return key == kUnfinishedKey || !BelongsToArray(key); });
  const absl::Status erased = ParallelFor(
      std::ssize(keys), std::max(context.threads(), place.store->traits().requests_in_flight),
      [&](Index i) { return Put(*place.store, place.Key(keys[i]), std::nullopt); });
  if (ChunkCache* cache = context.internal_cache()) cache->Invalidate(place.Locate() + "/");
  IXFORM_RETURN_IF_ERROR(erased);
  return Put(*place.store, place.Key(kUnfinishedKey), std::nullopt);
}

absl::Status PublishZarr(const ZarrPlace& place, const ZarrDocuments& documents) {
  const auto publish = [&](const Handle* current) -> absl::StatusOr<Store::Contents> {
    if (current != nullptr)
      return absl::AlreadyExistsError("another writer has just made an array here");
    if (documents.version == 2)
      IXFORM_RETURN_IF_ERROR(
          Put(*place.store, place.Key(".zattrs"), DumpJson(documents.attributes, 2)));
    return std::vector{DumpJson(documents.array, 2)};
  };
  return At(place.store->Update(place.Key(documents.key()), /*needs_current=*/true, publish),
            place.Locate(documents.key()));
}

absl::StatusOr<View> CheckNewZarr(const ZarrPlace& place, const ZarrDocuments& documents,
                                  const Context& context, ZarrAccess access) {
  return OpenZarrArray(place, documents, context, access);
}

}  // namespace ixform::internal
