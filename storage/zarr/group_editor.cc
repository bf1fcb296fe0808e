#include "ixform/storage/zarr/group_editor.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/zarr/attributes.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/create.h"
#include "ixform/storage/zarr/group_append.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

class ZarrGroupEditor final : public GroupEditor {
 public:
  ZarrGroupEditor(ZarrPlace place, int version, Context context, const OpenOptions& options)
      : place_(std::move(place)),
        version_(version),
        context_(std::move(context)),
        options_(options) {}

  absl::StatusOr<Group> CreateGroup(const std::string& path,
                                    const Json& attributes) const override {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace member, MakeWayTo(path));
    IXFORM_RETURN_IF_ERROR(CreateZarrGroup(member, attributes, version_, context_));
    return OpenZarrGroup(member, context_, options_);
  }

  absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape, const DataType& dtype,
                                   const CreateOptions& given) const override {
    CreateOptions options = given;
    options.zarr_format = version_;
    options.sync = options_.sync;
    // xarray refuses a v2 group in which a scalar does not say that it has no dimensions.
    if (version_ == 2 && shape.empty() &&
        (given.attributes.is_null() || given.attributes.is_object()))
      options.attributes["_ARRAY_DIMENSIONS"] = Json::array();
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace member, MakeWayTo(path));
    return CreateZarrArray(member, shape, dtype, options, context_);
  }

  absl::StatusOr<Group> UpdateAttributes(const Json& changes) const override {
    IXFORM_RETURN_IF_ERROR(At(place_.store->CheckExclusion(place_.folder), place_.Locate()));
    IXFORM_RETURN_IF_ERROR(UpdateZarrAttributes(place_, version_, changes, context_).status());
    return OpenZarrGroup(place_, context_, options_);
  }

  absl::Status Consolidate() const override {
    // In the middle of an append, only some arrays have their new shapes.
    IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                            OwnPlace(place_, Claim::Purpose::kChange, context_));
    IXFORM_RETURN_IF_ERROR(ConsolidateZarr(place_, version_));
    return claim->Release();
  }

  absl::Status Append(absl::Span<const MemberAppend> members) const override {
    return AppendToGroup(place_, version_, members, context_, options_);
  }

 private:
  // Makes the groups above a new member, where they are missing.
  absl::StatusOr<ZarrPlace> MakeWayTo(const std::string& path) const {
    const std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
    if (names.empty()) return InvalidArgument("a member needs a name");
    if (std::ssize(names) > kMaxGroupDepth)
      return InvalidArgument("groups are nested past the limit of ", kMaxGroupDepth);
    for (const std::string& name : names) IXFORM_RETURN_IF_ERROR(CheckMemberName(name));
    ZarrPlace place = place_.Below(names[0] + "/");
    for (size_t i = 1; i < names.size(); ++i) {
      const absl::Status made = CreateZarrGroup(place, nullptr, version_, context_);
      if (!absl::IsAlreadyExists(made)) IXFORM_RETURN_IF_ERROR(made);
      IXFORM_RETURN_IF_ERROR(OpenZarrGroup(place, context_, {}).status());
      place = place.Below(names[i] + "/");
    }
    return place;
  }

  const ZarrPlace place_;
  const int version_;
  const Context context_;
  const OpenOptions options_;
};

}  // namespace

std::shared_ptr<const GroupEditor> MakeGroupEditor(ZarrPlace place, int version, Context context,
                                                   const OpenOptions& options) {
  return std::make_shared<ZarrGroupEditor>(std::move(place), version, std::move(context), options);
}

absl::StatusOr<Group> OpenZarrGroup(const ZarrPlace& place, const Context& context,
                                    const OpenOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(Node node, OpenZarr(place, context, options));
  if (Group* group = std::get_if<Group>(&node.value)) return std::move(*group);
  return absl::AlreadyExistsError(absl::StrCat(place.Locate(), " is an array, not a group"));
}

absl::Status CheckMemberName(std::string_view name) {
  const bool is_reserved = absl::c_linear_search(kNodeKeys, name) || name == ".zattrs" ||
                           name == ".zmetadata" || name.starts_with(kClaimKey);
  const bool is_plain = name.find_first_not_of('.') != std::string_view::npos &&
                        name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
  if (is_plain && !is_reserved) return absl::OkStatus();
  return InvalidArgument("\"", absl::CHexEscape(name), "\" cannot be the name of a member");
}

}  // namespace ixform::internal
