// Tells what a folder holds, and reads groups.

#include "ixform/storage/zarr/zarr.h"

#include <algorithm>
#include <map>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/zarr/array.h"
#include "ixform/storage/zarr/description.h"
#include "ixform/storage/zarr/group_editor.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Consolidated metadata, by each document's key in the store.
using Catalog = std::map<std::string, Json, std::less<>>;

// `document` is the group's zarr.json or .zmetadata. Null if it has no consolidated metadata.
std::shared_ptr<const Catalog> MakeCatalog(const ZarrPlace& group, int version,
                                           const Json& document) {
  const Json& listed =
      Member(version == 3 ? Member(document, "consolidated_metadata") : document, "metadata");
  if (!listed.is_object()) return nullptr;
  auto catalog = std::make_shared<Catalog>();
  for (const auto& [path, entry] : listed.items())
    catalog->emplace(group.Key(version == 3 ? path + "/zarr.json" : path), entry);
  return catalog;
}

absl::StatusOr<std::shared_ptr<const Catalog>> ReadCatalog(const ZarrPlace& group, int version) {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Json> document,
                          group.ReadJson(version == 3 ? "zarr.json" : ".zmetadata"));
  return MakeCatalog(group, version, document.value_or(Json()));
}

std::vector<std::string> MembersIn(const Catalog& catalog, const ZarrPlace& group) {
  std::vector<std::string> members;
  for (const std::string& name : ListSorted(catalog, group.folder)) {
    const auto is_listed = [&](std::string_view key) {
      return catalog.contains(absl::StrCat(group.folder, name, key));
    };
    if (name.ends_with('/') && std::ranges::any_of(kNodeKeys, is_listed))
      members.push_back(name.substr(0, name.size() - 1));
  }
  std::ranges::sort(members);
  return members;
}

class ZarrGroup;

// Opens a node, and then whatever is below it.
class Opener {
 public:
  Opener(ZarrPlace root, Context context, const OpenOptions& options)
      : root_(std::move(root)), context_(std::move(context)), options_(options) {}

  absl::StatusOr<Node> Open(const ZarrPlace& place) const {
    // A bucket that may not be listed answers 403 for a missing key, so v2 still gets its turn.
    const absl::StatusOr<Document> v3 = Read(place, "zarr.json", /*hides=*/false);
    const bool hides = absl::IsPermissionDenied(v3.status());
    if (!hides) IXFORM_RETURN_IF_ERROR(v3.status());
    if (!hides && v3->value) return OpenV3(place, *v3);
    for (const std::string_view key : {".zarray", ".zgroup"}) {
      IXFORM_ASSIGN_OR_RETURN(Document node, Read(place, key, hides));
      if (!node.value) continue;
      IXFORM_ASSIGN_OR_RETURN(const Document stored, Read(place, ".zattrs", hides));
      const Json attributes = stored.value.value_or(Json());
      if (key == ".zarray")
        return OpenArray(place,
                         {2, *std::move(node.value), attributes, node.version, stored.version});
      Document listed;
      if (WantsCatalog()) {
        IXFORM_ASSIGN_OR_RETURN(listed, Read(place, ".zmetadata", hides));
      }
      return OpenGroup(place, 2, attributes, listed.value.value_or(Json()));
    }
    IXFORM_RETURN_IF_ERROR(v3.status());
    if (!catalog_) {
      IXFORM_ASSIGN_OR_RETURN(const bool is_finished,
                              ExplainOrFinish(place, options_.writable, context_));
      if (is_finished) return Open(place);
    }
    return absl::NotFoundError(absl::StrCat(
        place.Locate(), ": no Zarr array or group is there (no zarr.json, .zarray or .zgroup)"));
  }

 private:
  friend ZarrGroup;

  // A writer would not see its own changes in a catalog.
  bool WantsCatalog() const { return options_.consolidated && !options_.writable && !catalog_; }

  absl::StatusOr<Document> Read(const ZarrPlace& place, std::string_view key, bool hides) const {
    if (catalog_) {
      const auto found = catalog_->find(place.Key(key));
      return found == catalog_->end() ? Document() : Document{std::make_optional(found->second)};
    }
    absl::StatusOr<Document> document = place.Read(key);
    if (hides && absl::IsPermissionDenied(document.status())) return Document();
    return document;
  }

  absl::StatusOr<Node> OpenV3(const ZarrPlace& place, const Document& stored) const {
    const Json& document = *stored.value;
    const Json& type = Member(document, "node_type");
    if (type == "group") return OpenGroup(place, 3, Member(document, "attributes"), document);
    if (type == "array" || type.is_null())
      return OpenArray(place, {3, document, nullptr, stored.version});
    return InvalidArgument(place.Locate("zarr.json"), ": \"node_type\" is ", Brief(type),
                           R"(, not "array" or "group")");
  }

  absl::StatusOr<Node> OpenArray(const ZarrPlace& place, const ZarrDocuments& documents) const {
    IXFORM_ASSIGN_OR_RETURN(View view, OpenZarrArray(place, documents, context_, {options_}));
    return Node{std::move(view)};
  }

  absl::StatusOr<Node> OpenGroup(const ZarrPlace& place, int version, const Json& attributes,
                                 const Json& consolidated) const;

  // Unless it was asked for, consolidated metadata is the second choice, since it may be stale.
  absl::StatusOr<std::vector<std::string>> ListMembers(const ZarrPlace& place, int version) const {
    if (catalog_) return MembersIn(*catalog_, place);
    absl::StatusOr<std::vector<std::string>> members = ListZarrMembers(place);
    if (members.ok()) return members;
    const std::shared_ptr<const Catalog> catalog = ReadCatalog(root_, version).value_or(nullptr);
    if (catalog) return MembersIn(*catalog, place);
    return Error(members.status().code(), members.status().message(),
                 ", and there is no consolidated metadata");
  }

  ZarrPlace root_;  // The group that was opened first.
  Context context_;
  OpenOptions options_;
  std::shared_ptr<const Catalog> catalog_;
};

class ZarrGroup final : public GroupSource {
 public:
  ZarrGroup(ZarrPlace place, int version, const Json& attributes, Opener below)
      : info_{.format = absl::StrCat("zarr", version),
              .location = place.Locate(),
              .attributes = DescribeZarrAttributes(attributes),
              .access = std::make_shared<Access>(Access{below.context_, below.options_}),
              .identity = place.Identify()},
        place_(std::move(place)),
        version_(version),
        below_(std::move(below)) {
    if (below_.options_.writable && place_.store->traits().writable)
      editor_ = MakeGroupEditor(place_, version, below_.context_, below_.options_);
  }

  const GroupInfo& info() const override { return info_; }
  const GroupEditor* editor() const override { return editor_.get(); }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    return below_.ListMembers(place_, version_);
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace member,
                            ZarrPlace::At(place_.store, place_.folder + path));
    return below_.Open(member);
  }

 private:
  const GroupInfo info_;
  const ZarrPlace place_;
  const int version_;
  const Opener below_;
  std::shared_ptr<const GroupEditor> editor_;
};

absl::StatusOr<Node> Opener::OpenGroup(const ZarrPlace& place, int version, const Json& attributes,
                                       const Json& consolidated) const {
  if (options_.writable) IXFORM_RETURN_IF_ERROR(SettleAbandonedAppend(place, context_));
  Opener below = *this;
  if (WantsCatalog()) below.catalog_ = MakeCatalog(place, version, consolidated);
  return Node{Group(std::make_shared<ZarrGroup>(place, version, attributes, std::move(below)))};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListZarrMembers(const ZarrPlace& place) {
  IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> names, place.List());
  std::erase_if(names, [](const std::string& name) { return !name.ends_with('/'); });
  std::vector<std::string> members(names.size());
  const auto examine = [&](Index i) -> absl::Status {
    for (const std::string_view key : kNodeKeys) {
      // One that may not be read is listed, and opening it says why.
      const absl::StatusOr<bool> found = place.Below(names[i]).Has(key);
      if (!absl::IsPermissionDenied(found.status())) IXFORM_RETURN_IF_ERROR(found.status());
      if (!found.value_or(true)) continue;
      members[i] = names[i].substr(0, names[i].size() - 1);
      break;
    }
    return absl::OkStatus();
  };
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(names), place.store->traits().requests_in_flight, examine));
  std::erase(members, "");
  std::ranges::sort(members);
  return members;
}

absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context,
                              const OpenOptions& options) {
  return Opener(place, context, options).Open(place);
}

}  // namespace ixform::internal
