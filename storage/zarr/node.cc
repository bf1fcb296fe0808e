// Tells what a folder holds, and reads groups.

#include <algorithm>
#include <set>

#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/zarr/zarr.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The members that consolidated metadata names. v2 lists "a/.zarray", and v3 lists "a".
absl::StatusOr<std::vector<std::string>> ListConsolidated(const ZarrPlace& place, int version) {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Json> document,
                          place.ReadJson(version == 3 ? "zarr.json" : ".zmetadata"));
  const Json root = document.value_or(Json());
  const Json& listed =
      Member(version == 3 ? Member(root, "consolidated_metadata") : root, "metadata");
  if (!listed.is_object()) return absl::NotFoundError("there is no consolidated metadata");
  std::vector<std::string> paths;
  for (const auto& [key, value] : listed.items()) {
    if (version == 3 || key.ends_with("/.zarray") || key.ends_with("/.zgroup"))
      paths.push_back(key);
  }
  return paths;
}

// `root` is the group that was opened first, whose consolidated metadata covers those below it.
// The store is asked first, since that metadata may be stale.
absl::StatusOr<std::vector<std::string>> ListMembers(const ZarrPlace& place, const ZarrPlace& root,
                                                     int version) {
  const absl::StatusOr<std::vector<std::string>> names = place.store->List(place.folder);
  if (!names.ok()) {
    const absl::StatusOr<std::vector<std::string>> paths = ListConsolidated(root, version);
    if (!paths.ok()) return At(names.status(), place.Locate(), ": ", paths.status().message());
    std::set<std::string> members;
    for (const std::string& path : *paths) {
      const std::string key = root.folder + path + (version == 3 ? "/" : "");
      const std::string_view name = key.starts_with(place.folder) ? ChildOf(place.folder, key) : "";
      if (name.ends_with('/')) members.emplace(name.substr(0, name.size() - 1));
    }
    return std::vector(members.begin(), members.end());
  }
  std::vector<std::string> members(names->size());
  IXFORM_RETURN_IF_ERROR(ParallelFor(
      std::ssize(members), place.store->traits().requests_in_flight, [&](Index i) -> absl::Status {
        const std::string& name = (*names)[i];
        for (const char* key : {"zarr.json", ".zarray", ".zgroup"}) {
          if (!name.ends_with('/') || !members[i].empty()) break;
          IXFORM_ASSIGN_OR_RETURN(const bool found, place.Has(name + key));
          if (found) members[i] = name.substr(0, name.size() - 1);
        }
        return absl::OkStatus();
      }));
  std::erase(members, "");
  std::ranges::sort(members);
  return members;
}

absl::StatusOr<Node> OpenBelow(const ZarrPlace& place, const ZarrPlace& root,
                               const Context& context, bool writable);

Node MakeGroup(const ZarrPlace& place, const ZarrPlace& root, int version, const Json& attributes,
               const Context& context, bool writable) {
  return {Group{
      .format = absl::StrCat("zarr", version),
      .location = place.Locate(),
      .attributes = attributes.is_object() ? attributes : Json::object(),
      .list_members = [=] { return NoThrow([&] { return ListMembers(place, root, version); }); },
      .open_member = [=](const std::string& path) -> absl::StatusOr<Node> {
        IXFORM_ASSIGN_OR_RETURN(const ZarrPlace member,
                                ZarrPlace::At(place.store, place.folder + path));
        return NoThrow([&] { return OpenBelow(member, root, context, writable); });
      }}};
}

absl::StatusOr<Node> OpenBelow(const ZarrPlace& place, const ZarrPlace& root,
                               const Context& context, bool writable) {
  const auto as_array = [&](const ZarrDocuments& documents) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(View view,
                            OpenZarrArray(place, documents, context,
                                          writable ? ZarrAccess::kWrite : ZarrAccess::kRead));
    return Node{std::move(view)};
  };
  // A bucket that may not be listed answers 403 for a missing key, so v2 still gets its turn.
  absl::StatusOr<std::optional<Json>> v3 = place.ReadJson("zarr.json");
  const bool is_hidden =
      absl::IsPermissionDenied(v3.status()) && place.Has(".zarray").value_or(false);
  IXFORM_ASSIGN_OR_RETURN(std::optional<Json> document,
                          is_hidden ? std::optional<Json>() : std::move(v3));
  if (document) {
    const Json& type = Member(*document, "node_type");
    if (type == "group")
      return MakeGroup(place, root, 3, Member(*document, "attributes"), context, writable);
    if (type == "array" || type.is_null()) return as_array({3, *std::move(document)});
    return InvalidArgument(place.Locate("zarr.json"), ": \"node_type\" is ", Brief(type),
                           R"(, not "array" or "group")");
  }
  for (const std::string_view key : {".zarray", ".zgroup"}) {
    IXFORM_ASSIGN_OR_RETURN(document, place.ReadJson(key));
    if (!document) continue;
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Json> attributes, place.ReadJson(".zattrs"));
    if (key == ".zgroup")
      return MakeGroup(place, root, 2, attributes.value_or(Json()), context, writable);
    return as_array({2, *std::move(document), attributes.value_or(Json())});
  }
  if (place.Has(kUnfinishedKey).value_or(false)) {
    return DataLoss(place.Locate(),
                    " is an incomplete copy: it was interrupted, or is still running");
  }
  return absl::NotFoundError(absl::StrCat(
      place.Locate(), ": no Zarr array or group is there (no zarr.json, .zarray or .zgroup)"));
}

}  // namespace

absl::StatusOr<ZarrPlace> ZarrPlace::At(std::shared_ptr<Store> store, std::string_view path) {
  if (!store) return InvalidArgument("the store is null");
  ZarrPlace place{std::move(store)};
  for (const std::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part != ".") absl::StrAppend(&place.folder, part, "/");
  }
  IXFORM_RETURN_IF_ERROR(CheckKey(place.folder));
  return place;
}

std::string ZarrPlace::Locate(std::string_view name) const {
  return internal::Locate(*store, Key(name));
}

absl::StatusOr<Json> ReadJson(const Handle& handle) {
  if (handle.size() > kMaxMetadataBytes) {
    return InvalidArgument(handle.size(), " bytes of metadata are past the limit of ",
                           kMaxMetadataBytes);
  }
  Buffer scratch;
  IXFORM_ASSIGN_OR_RETURN(const Bytes text, ReadAll(handle, scratch));
  IXFORM_ASSIGN_OR_RETURN(Json document, ParseJson(AsText(text)));
  // Some writers spell no attributes as [].
  if (!document.is_object() && !document.empty())
    return InvalidArgument("the metadata is ", Brief(document), ", not an object");
  return document;
}

absl::StatusOr<std::optional<Json>> ZarrPlace::ReadJson(std::string_view name) const {
  // Asking for no more than this lets a remote store refuse a huge file without fetching it.
  constexpr ByteRange kUsualLargest{0, Index{1} << 20};
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle,
                          internal::At(store->Open(Key(name), kUsualLargest), Locate(name)));
  if (!handle) return std::optional<Json>();
  // Some writers leave an empty .zattrs.
  if (handle->size() == 0 && name == ".zattrs") return std::optional<Json>();
  IXFORM_ASSIGN_OR_RETURN(Json document, internal::At(internal::ReadJson(*handle), Locate(name)));
  return std::make_optional(std::move(document));
}

absl::StatusOr<bool> ZarrPlace::Has(std::string_view name) const {
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Handle> handle,
                          internal::At(store->Open(Key(name), {0, 1}), Locate(name)));
  return handle != nullptr;
}

absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context, bool writable) {
  return OpenBelow(place, place, context, writable);
}

absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context,
                              const OpenOptions& options) {
  return OpenZarr(place, context, options.writable);
}

}  // namespace ixform::internal
