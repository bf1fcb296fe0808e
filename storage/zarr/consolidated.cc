#include "ixform/storage/zarr/consolidated.h"

#include <algorithm>
#include <map>

#include "ixform/storage/base/parallel.h"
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

// A path is empty or ends with a slash.
void EraseNode(const std::string& path, int version, Entries& entries) {
  if (version == 3 && !path.empty()) entries.erase(path.substr(0, path.size() - 1));
  if (version == 3) return;
  for (const std::string_view key : kV2Keys) entries.erase(absl::StrCat(path, key));
}

// Adds the entries of the node at `path`. Returns whether it is a group.
absl::StatusOr<bool> ReadNode(const ZarrPlace& node, const std::string& path, int version,
                              Entries& entries) {
  if (version == 2) {
    for (const std::string_view key : kV2Keys) {
      const bool is_node = entries.contains(path + ".zarray") || entries.contains(path + ".zgroup");
      if (key == ".zattrs" && !is_node) continue;
      IXFORM_ASSIGN_OR_RETURN(std::optional<std::string> text, node.ReadText(key));
      if (text) entries[absl::StrCat(path, key)] = *std::move(text);
    }
    return entries.contains(path + ".zgroup");
  }
  if (path.empty()) return true;
  IXFORM_ASSIGN_OR_RETURN(const std::optional<std::string> text, node.ReadText("zarr.json"));
  if (!text) return false;
  ObjectText document(*text);
  const bool is_group = document.Get("node_type") == R"("group")";
  if (is_group) document.Set(kV3Field, V3Field({}));
  entries[path.substr(0, path.size() - 1)] = document.ToString();
  return is_group;
}

// Adds the entries of the nodes at `paths` below `top`, whose own path is `prefix`, side by side.
absl::Status ReadNodes(const ZarrPlace& top, const std::string& prefix,
                       const std::vector<std::string>& paths, Scope scope, int version,
                       Entries& entries) {
  if (std::ranges::count(prefix, '/') > kMaxGroupDepth)
    return DataLoss(top.Locate(), ": groups are nested past the limit of ", kMaxGroupDepth);
  std::vector<Entries> found(paths.size());
  const auto read = [&](Index i) -> absl::Status {
    const ZarrPlace node = top.Below(paths[i]);
    const std::string path = prefix + paths[i];
    IXFORM_ASSIGN_OR_RETURN(const bool is_group, ReadNode(node, path, version, found[i]));
    if (!is_group || scope != Scope::kTree) return absl::OkStatus();
    IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> members, ListZarrMembers(node));
    for (std::string& name : members) name += '/';
    return ReadNodes(node, path, members, scope, version, found[i]);
  };
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(paths), top.store->traits().requests_in_flight, read));
  for (Entries& each : found) entries.merge(each);
  return absl::OkStatus();
}

// What is to be brought up to date.
struct ChangedNodes {
  ZarrPlace top;
  std::vector<std::string> paths;  // From there.
  Scope scope;
};

// The nodes are read inside the update, so that the last of several writers stores the latest
// state. `prefix` leads from the group to their top.
absl::Status Refresh(const ZarrPlace& group, int version, const std::string& prefix,
                     const ChangedNodes& nodes) {
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    std::optional<Entries> entries = EntriesOf(text.value_or(""), version);
    if (!entries) return absl::NotFoundError("the consolidated metadata is gone");
    for (const std::string& below : nodes.paths) {
      const std::string path = prefix + below;
      EraseNode(path, version, *entries);
      if (nodes.scope == Scope::kTree)
        std::erase_if(*entries, [&](const auto& entry) { return entry.first.starts_with(path); });
    }
    if (nodes.scope != Scope::kAbsent) {
      IXFORM_RETURN_IF_ERROR(
          ReadNodes(nodes.top, prefix, nodes.paths, nodes.scope, version, *entries));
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

// In their top, if that is a group, and in each group above.
absl::Status RefreshUpward(const ChangedNodes& nodes, const Context& context) {
  ZarrPlace group = nodes.top;
  if (group.store->traits().is_transactional || group.defers_consolidation) return absl::OkStatus();
  std::string prefix;
  while (true) {
    IXFORM_ASSIGN_OR_RETURN(const GroupKind kind, Examine(group));
    if (kind.version == 0 && !prefix.empty()) break;
    if (kind.is_consolidated) IXFORM_RETURN_IF_ERROR(Refresh(group, kind.version, prefix, nodes));
    const std::optional<std::string> name = Ascend(group, context);
    if (!name) break;
    prefix = absl::StrCat(*name, "/", prefix);
  }
  return absl::OkStatus();
}

constexpr std::string_view kMayBeStale = "consolidated metadata may be out of date";

}  // namespace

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

absl::Status ConsolidateZarr(const ZarrPlace& group, int version) {
  if (group.store->traits().is_transactional)
    return Unsupported(group.Locate(), " is in a store that takes no consolidated metadata");
  bool is_first = false;
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    Entries entries;
    IXFORM_RETURN_IF_ERROR(ReadNodes(group, "", {""}, Scope::kTree, version, entries));
    if (version == 3 ? !text : entries.empty()) return absl::NotFoundError("the group is gone");
    is_first |= !EntriesOf(text.value_or(""), version);
    return WithEntries(text.value_or(""), version, entries);
  };
  IXFORM_RETURN_IF_ERROR(group.Edit(KeyFor(version), edit));
  // A writer that changed a member meanwhile saw nothing to refresh.
  return is_first ? group.Edit(KeyFor(version), edit) : absl::OkStatus();
}

absl::Status RefreshConsolidated(const ZarrPlace& place, Scope scope, const Context& context) {
  return At(RefreshUpward({place, {""}, scope}, context), kMayBeStale);
}

absl::Status RefreshMembers(const ZarrPlace& group, const std::vector<std::string>& paths,
                            const Context& context, Scope scope) {
  IXFORM_RETURN_IF_ERROR(At(RefreshUpward({group, paths, scope}, context), kMayBeStale));
  // The groups on the way down may have consolidated metadata of their own.
  std::map<std::string, std::vector<std::string>> by_group;
  for (const std::string& path : paths) {
    const size_t end = path.find('/') + 1;
    if (end < path.size()) by_group[path.substr(0, end)].push_back(path.substr(end));
  }
  for (const auto& [name, below] : by_group)
    IXFORM_RETURN_IF_ERROR(RefreshMembers(group.Below(name), below, context, scope));
  return absl::OkStatus();
}

}  // namespace ixform::internal
