#include "ixform/storage/zarr/consolidated.h"

#include <algorithm>
#include <map>

#include "ixform/storage/context/locations.h"
#include "ixform/storage/zarr/object_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Sorted, since zarr-python needs the members of one group to be neighbours.
using Entries = std::map<std::string, std::string>;

constexpr std::string_view kV2Keys[] = {".zarray", ".zgroup", ".zattrs"};
constexpr std::string_view kV3Field = "consolidated_metadata";

std::string_view KeyFor(int version) { return version == 3 ? "zarr.json" : ".zmetadata"; }

std::string V3Field(const Entries& entries) {
  ObjectText listed;
  listed.members.assign(entries.begin(), entries.end());
  ObjectText field(R"({"kind": "inline", "must_understand": false})");
  field.Set("metadata", listed.ToString());
  return field.ToString();
}

// Nothing if the document has no consolidated metadata.
std::optional<Entries> EntriesOf(std::string_view text, int version) {
  ObjectText holder(text);
  if (version == 3) holder = ObjectText(holder.Get(kV3Field));
  if (!holder.Get("metadata").starts_with('{')) return std::nullopt;
  const ObjectText listed(holder.Get("metadata"));
  return Entries(listed.members.begin(), listed.members.end());
}

std::string WithEntries(std::string_view text, int version, const Entries& entries) {
  ObjectText document(text);
  if (version == 3) {
    document.Set(kV3Field, V3Field(entries));
  } else {
    ObjectText listed;
    listed.members.assign(entries.begin(), entries.end());
    document.Set("metadata", listed.ToString());
    document.Set("zarr_consolidated_format", "1");
  }
  return document.ToString();
}

// Replaces the entries of the node at `path`, which is empty or ends with a slash. Returns whether
// it is a group.
absl::StatusOr<bool> ReadNode(const ZarrPlace& node, const std::string& path, int version,
                              Entries& entries) {
  if (version == 2) {
    for (const std::string_view key : kV2Keys) {
      const std::string name = absl::StrCat(path, key);
      entries.erase(name);
      const bool is_node = entries.contains(path + ".zarray") || entries.contains(path + ".zgroup");
      if (key == ".zattrs" && !is_node) continue;
      IXFORM_ASSIGN_OR_RETURN(std::optional<std::string> text, node.ReadText(key));
      if (text) entries[name] = *std::move(text);
    }
    return entries.contains(path + ".zgroup");
  }
  if (path.empty()) return true;
  const std::string name = path.substr(0, path.size() - 1);
  entries.erase(name);
  IXFORM_ASSIGN_OR_RETURN(const std::optional<std::string> text, node.ReadText("zarr.json"));
  if (!text) return false;
  ObjectText document(*text);
  const bool is_group = document.Get("node_type") == R"("group")";
  if (is_group) document.Set(kV3Field, V3Field({}));
  entries[name] = document.ToString();
  return is_group;
}

absl::Status ReadTree(const ZarrPlace& node, const std::string& path, int version,
                      Entries& entries) {
  if (std::ranges::count(path, '/') > kMaxGroupDepth)
    return DataLoss(node.Locate(), ": groups are nested past the limit of ", kMaxGroupDepth);
  IXFORM_ASSIGN_OR_RETURN(const bool is_group, ReadNode(node, path, version, entries));
  if (!is_group) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> members, ListZarrMembers(node));
  for (const std::string& name : members)
    IXFORM_RETURN_IF_ERROR(ReadTree(node.Below(name + "/"), path + name + "/", version, entries));
  return absl::OkStatus();
}

// The node is read inside the update, so that the last of several writers stores the latest state.
absl::Status Refresh(const ZarrPlace& group, int version, const ZarrPlace& node,
                     const std::string& path, Scope scope) {
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    std::optional<Entries> entries = EntriesOf(text.value_or(""), version);
    if (!entries) return absl::NotFoundError("the consolidated metadata is gone");
    if (scope == Scope::kNode) {
      IXFORM_RETURN_IF_ERROR(ReadNode(node, path, version, *entries).status());
    } else {
      std::erase_if(*entries, [&](const auto& entry) { return entry.first.starts_with(path); });
      IXFORM_RETURN_IF_ERROR(ReadTree(node, path, version, *entries));
    }
    return WithEntries(*text, version, *entries);
  };
  return group.Edit(KeyFor(version), edit);
}

// What this user may not read, or what is no metadata at all, is not a part of the hierarchy.
absl::StatusOr<std::string> ReadIfPossible(const ZarrPlace& place, std::string_view key) {
  absl::StatusOr<std::optional<std::string>> text = place.ReadText(key);
  if (text.ok()) return std::move(*text).value_or("");
  if (absl::IsPermissionDenied(text.status()) || absl::IsInvalidArgument(text.status()) ||
      absl::IsNotFound(text.status()) || absl::IsDataLoss(text.status())) {
    return "";
  }
  return text.status();
}

struct GroupKind {
  int version = 0;  // 0 if it is no group.
  bool is_consolidated = false;
};

absl::StatusOr<GroupKind> Examine(const ZarrPlace& place) {
  IXFORM_ASSIGN_OR_RETURN(const std::string v3, ReadIfPossible(place, "zarr.json"));
  if (ObjectText(v3).Get("node_type") == R"("group")")
    return GroupKind{3, EntriesOf(v3, 3).has_value()};
  IXFORM_ASSIGN_OR_RETURN(const std::string v2, ReadIfPossible(place, ".zgroup"));
  if (v2.empty()) return GroupKind{};
  IXFORM_ASSIGN_OR_RETURN(const std::string listed, ReadIfPossible(place, ".zmetadata"));
  return GroupKind{2, EntriesOf(listed, 2).has_value()};
}

// Moves to the folder above, if there is one, and returns the name of the one that was left.
std::optional<std::string> Ascend(ZarrPlace& place, const Context& context) {
  if (!place.folder.empty()) {
    place.folder.pop_back();
    const size_t start = place.folder.rfind('/') + 1;
    std::string name = place.folder.substr(start);
    place.folder.resize(start);
    return name;
  }
  const std::string location = place.store->location();
  const std::string scheme = SchemeOf(location);
  const size_t slash = location.rfind('/');
  const bool has_parent = scheme.empty() ? location.starts_with('/') && slash > 0
                                         : slash > scheme.size() + std::string_view("://").size();
  if (!has_parent) return std::nullopt;
  absl::StatusOr<std::shared_ptr<Store>> parent =
      OpenStore(location.substr(0, slash), context, /*sync=*/true);
  if (!parent.ok() || !*parent) return std::nullopt;
  place.store = *std::move(parent);
  return location.substr(slash + 1);
}

absl::Status RefreshAbove(const ZarrPlace& node, Scope scope, const Context& context) {
  // Only in v2 does a group have an entry for itself.
  IXFORM_ASSIGN_OR_RETURN(const std::string own, ReadIfPossible(node, ".zmetadata"));
  if (EntriesOf(own, 2)) IXFORM_RETURN_IF_ERROR(Refresh(node, 2, node, "", scope));
  ZarrPlace group = node;
  std::string path;
  while (const std::optional<std::string> name = Ascend(group, context)) {
    path = absl::StrCat(*name, "/", path);
    IXFORM_ASSIGN_OR_RETURN(const GroupKind kind, Examine(group));
    if (kind.version == 0) break;
    if (kind.is_consolidated)
      IXFORM_RETURN_IF_ERROR(Refresh(group, kind.version, node, path, scope));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ConsolidateZarr(const ZarrPlace& group, int version) {
  if (group.store->traits().is_transactional)
    return Unsupported(group.Locate(), " is in a store that takes no consolidated metadata");
  bool is_first = false;
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    Entries entries;
    IXFORM_RETURN_IF_ERROR(ReadTree(group, "", version, entries));
    if (version == 3 ? !text : entries.empty()) return absl::NotFoundError("the group is gone");
    is_first |= !EntriesOf(text.value_or(""), version);
    return WithEntries(text.value_or(""), version, entries);
  };
  IXFORM_RETURN_IF_ERROR(group.Edit(KeyFor(version), edit));
  // A writer that changed a member meanwhile saw nothing to refresh.
  return is_first ? group.Edit(KeyFor(version), edit) : absl::OkStatus();
}

absl::Status RefreshConsolidated(const ZarrPlace& place, Scope scope, const Context& context) {
  if (place.store->traits().is_transactional) return absl::OkStatus();
  return At(RefreshAbove(place, scope, context), "consolidated metadata may be out of date");
}

}  // namespace ixform::internal
