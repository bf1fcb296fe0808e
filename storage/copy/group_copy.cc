#include "ixform/storage/copy/group_copy.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ixform/storage/copy/copy_metadata.h"
#include "ixform/storage/zarr/attributes.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/group_editor.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Paths end with a slash. A group comes before those below it.
struct Tree {
  std::vector<std::pair<std::string, Json>> groups;
  std::vector<std::string> array_paths;
  std::vector<View> arrays;
};

absl::Status Gather(const Group& group, const std::string& path, Tree& tree) {
  if (std::ranges::count(path, '/') > kMaxGroupDepth)
    return InvalidArgument(group.info().location, ": groups are nested past the limit of ",
                           kMaxGroupDepth);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, group.ListVariables());
  for (const std::string& name : names) {
    IXFORM_RETURN_IF_ERROR(At(CheckMemberName(name), group.info().location));
    IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(name));
    const std::string below = absl::StrCat(path, name, "/");
    if (const Group* inner = std::get_if<Group>(&node.value)) {
      tree.groups.emplace_back(below, inner->info().attributes.ToJson());
      IXFORM_RETURN_IF_ERROR(Gather(*inner, below, tree));
    } else {
      tree.array_paths.push_back(below);
      tree.arrays.push_back(std::get<View>(node.value));
    }
  }
  return absl::OkStatus();
}

// Whether the folder holds a group. It fails if that, or anything else, is in the way.
absl::StatusOr<bool> HasGroup(const ZarrPlace& place, int version, bool may_exist,
                              const Context& context) {
  absl::Status vacant = CheckNoNode(place);
  if (vacant.ok()) return false;
  if (!may_exist || !absl::IsAlreadyExists(vacant)) return vacant;
  IXFORM_ASSIGN_OR_RETURN(const Group group, OpenZarrGroup(place, context, {}));
  if (group.info().format == absl::StrCat("zarr", version)) return true;
  return absl::AlreadyExistsError(
      absl::StrCat(place.Locate(), " already holds a group in another version of Zarr"));
}

// The top group's metadata comes last, so an interrupted copy does not open.
class GroupCopy {
 public:
  GroupCopy(const CopyTarget& target, const CopyOptions& options, const Context& context)
      : target_(target),
        options_(options),
        context_(context),
        version_(options.target.zarr_format) {}

  // Nothing is written until every member is known to be fit to copy.
  absl::Status Plan(const Group& source) {
    const CreateOptions& given = options_.target;
    if (!given.chunks.empty() || !given.shards.empty())
      return InvalidArgument("for a group, give chunks and shards by label");
    if (!given.labels.empty() || !given.fill_value.is_null())
      return InvalidArgument("labels and a fill value are for one array, not for a group");
    attributes_ = given.attributes.is_null() ? source.info().attributes.ToJson() : given.attributes;
    IXFORM_ASSIGN_OR_RETURN(top_, ComposeGroup(attributes_, version_));
    IXFORM_RETURN_IF_ERROR(Gather(source, "", tree_));
    IXFORM_RETURN_IF_ERROR(CheckLabelsInUse(tree_.arrays, options_));
    CopyOptions each = options_;
    each.target.attributes = nullptr;
    for (size_t i = 0; i < tree_.arrays.size(); ++i) {
      const CopyTarget member = target_.Below(tree_.array_paths[i]);
      IXFORM_ASSIGN_OR_RETURN(
          ArrayCopy copy,
          At(ArrayCopy::Plan(tree_.arrays[i], member, each, context_), member.place.Locate()));
      total_bytes_ += std::min(copy.total_bytes(), kMaxFiniteIndex - total_bytes_);
      copies_.push_back(std::move(copy));
    }
    return absl::OkStatus();
  }

  absl::Status Run() {
    const ZarrPlace& place = target_.place;
    const bool overwrite = options_.target.overwrite;
    IXFORM_RETURN_IF_ERROR(HasGroup(place, version_, overwrite, context_).status());
    IXFORM_ASSIGN_OR_RETURN(claim_, OwnPlace(place, Claim::Purpose::kCopy, context_));
    IXFORM_ASSIGN_OR_RETURN(work_, Work::Of(*claim_));
    IXFORM_ASSIGN_OR_RETURN(const bool exists, HasGroup(place, version_, overwrite, context_));
    const bool is_transactional = place.store->traits().is_transactional;
    if (is_transactional && !exists) IXFORM_RETURN_IF_ERROR(Publish(place, top_));
    IXFORM_RETURN_IF_ERROR(CopyMembers());
    if (exists || is_transactional) {
      IXFORM_RETURN_IF_ERROR(UpdateZarrAttributes(place, version_, attributes_, context_).status());
      IXFORM_RETURN_IF_ERROR(claim_->Release());
    } else {
      IXFORM_RETURN_IF_ERROR(PublishGroup(*claim_, top_, context_));
    }
    return is_transactional ? absl::OkStatus() : ConsolidateZarr(place, version_);
  }

 private:
  absl::Status CopyMembers() {
    for (const auto& [path, attributes] : tree_.groups) {
      const ZarrPlace group = target_.place.Below(path);
      IXFORM_ASSIGN_OR_RETURN(const bool may_exist, Begin(path));
      IXFORM_ASSIGN_OR_RETURN(const bool exists, HasGroup(group, version_, may_exist, context_));
      IXFORM_RETURN_IF_ERROR(
          exists ? UpdateZarrAttributes(group, version_, attributes, context_).status()
                 : CreateZarrGroup(group, attributes, version_, context_));
    }
    Index before = 0;
    for (size_t i = 0; i < copies_.size(); ++i) {
      IXFORM_ASSIGN_OR_RETURN(const bool may_exist, Begin(tree_.array_paths[i]));
      IXFORM_RETURN_IF_ERROR(copies_[i].Run(may_exist, [&](Index done) {
        // A failure here shows again before the next member, and before the group is published.
        claim_->Keep().IgnoreError();
        if (options_.progress) options_.progress(before + done, total_bytes_);
      }));
      before += copies_[i].total_bytes();
    }
    return claim_->Record(work_.ToJson());
  }

  // Notes a new member as this copy's, and returns whether what is there may be replaced.
  absl::StatusOr<bool> Begin(const std::string& path) {
    if (options_.target.overwrite || absl::c_linear_search(work_.members, path)) {
      IXFORM_RETURN_IF_ERROR(claim_->Keep());
      return true;
    }
    IXFORM_RETURN_IF_ERROR(CheckNoNode(target_.place.Below(path)));
    work_.members.push_back(path);
    IXFORM_RETURN_IF_ERROR(claim_->Record(work_.ToJson()));
    return false;
  }

  const CopyTarget& target_;
  const CopyOptions& options_;
  const Context& context_;
  const int version_;
  Json attributes_;
  NodeText top_;
  Tree tree_;
  std::vector<ArrayCopy> copies_;
  Index total_bytes_ = 0;
  std::unique_ptr<Claim> claim_;
  Work work_;
};

}  // namespace

absl::StatusOr<Group> CopyGroup(const Group& source, const CopyTarget& target,
                                const CopyOptions& options, const Context& context) {
  GroupCopy copy(target, options, context);
  IXFORM_RETURN_IF_ERROR(copy.Plan(source));
  IXFORM_RETURN_IF_ERROR(copy.Run());
  return OpenZarrGroup(target.place, context, {.writable = true, .sync = options.target.sync});
}

}  // namespace ixform::internal
