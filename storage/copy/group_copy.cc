#include "ixform/storage/copy/group_copy.h"

#include <algorithm>
#include <map>
#include <set>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/copy/copy_metadata.h"
#include "ixform/storage/view/leaves.h"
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

// How many members are opened or copied side by side, when that is mostly waiting.
constexpr int kMembersAtOnce = 16;

// Consolidated metadata is written whole, so it is changed for each batch and not for each member.
constexpr size_t kMostBatches = 8;

absl::Status Gather(const Group& group, const std::string& path, Tree& tree) {
  const std::string& location = group.info().location;
  if (std::ranges::count(path, '/') > kMaxGroupDepth)
    return InvalidArgument(location, ": groups are nested past the limit of ", kMaxGroupDepth);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, group.ListVariables());
  std::vector<absl::StatusOr<Node>> nodes(names.size());
  IXFORM_RETURN_IF_ERROR(ParallelFor(std::ssize(names), {1, kMembersAtOnce}, [&](Index i) {
    nodes[i] = group.Open(names[i]);
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < names.size(); ++i) {
    IXFORM_RETURN_IF_ERROR(At(CheckMemberName(names[i]), location));
    IXFORM_ASSIGN_OR_RETURN(const Node node, std::move(nodes[i]));
    const std::string below = absl::StrCat(path, names[i], "/");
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

// An array may replace itself, since it stays whole until then, but not what another still needs.
absl::Status CheckSourcesSurvive(const Tree& tree, const ZarrPlace& target) {
  std::map<std::string, size_t> replaced;
  for (size_t i = 0; i < tree.arrays.size(); ++i)
    replaced[target.Below(tree.array_paths[i]).Identify()] = i;
  for (size_t i = 0; i < tree.arrays.size(); ++i) {
    for (const Source* source : AllSources(*tree.arrays[i].source())) {
      const auto found = replaced.find(source->identity());
      if (found == replaced.end() || found->second == i) continue;
      return InvalidArgument(target.Below(tree.array_paths[found->second]).Locate(),
                             " would be replaced, but ", target.Below(tree.array_paths[i]).Locate(),
                             " is copied from it; copy to another place");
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
    if (given.overwrite) IXFORM_RETURN_IF_ERROR(CheckSourcesSurvive(tree_, target_.place));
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

  absl::Status PlanInOrder(std::vector<ArrayCopy> copies, const Json& attributes) {
    attributes_ = attributes;
    IXFORM_ASSIGN_OR_RETURN(top_, ComposeGroup(attributes_, version_));
    is_in_order_ = true;
    copies_ = std::move(copies);
    for (const ArrayCopy& copy : copies_) {
      tree_.array_paths.push_back(absl::StrCat(tree_.array_paths.size(), "/"));
      total_bytes_ += std::min(copy.total_bytes(), kMaxFiniteIndex - total_bytes_);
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
    if (exists) IXFORM_RETURN_IF_ERROR(CheckKindsAgree());
    const bool is_transactional = place.store->traits().is_transactional;
    if (is_transactional && !exists) IXFORM_RETURN_IF_ERROR(Publish(place, top_));
    if (exists && is_in_order_) {
      Json withdrawn = attributes_;
      for (Json& value : withdrawn) value = nullptr;
      IXFORM_RETURN_IF_ERROR(UpdateZarrAttributes(place, version_, withdrawn, context_).status());
    }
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
  // Before anything is replaced, so that a refusal leaves the group as it was.
  absl::Status CheckKindsAgree() const {
    for (const auto& [path, attributes] : tree_.groups)
      IXFORM_RETURN_IF_ERROR(
          HasGroup(target_.place.Below(path), version_, true, context_).status());
    return ParallelFor(std::ssize(tree_.array_paths), {1, kMembersAtOnce}, [&](Index i) {
      const ZarrPlace member = target_.place.Below(tree_.array_paths[i]);
      if (!OpenZarrGroup(member, context_, {}).ok()) return absl::OkStatus();
      return absl::AlreadyExistsError(
          absl::StrCat(member.Locate(), " holds a group, which an array does not replace"));
    });
  }

  absl::Status CopyMembers() {
    left_over_.insert(work_.members.begin(), work_.members.end());
    for (const auto& [path, attributes] : tree_.groups) paths_.push_back(path);
    paths_.insert(paths_.end(), tree_.array_paths.begin(), tree_.array_paths.end());
    size_t begun = 0;
    for (const auto& [path, attributes] : tree_.groups) {
      ZarrPlace group = target_.place.Below(path);
      group.defers_consolidation = true;
      IXFORM_RETURN_IF_ERROR(Begin(++begun));
      IXFORM_ASSIGN_OR_RETURN(const bool exists,
                              HasGroup(group, version_, MayReplace(path), context_));
      IXFORM_RETURN_IF_ERROR(
          exists ? UpdateZarrAttributes(group, version_, attributes, context_).status()
                 : CreateZarrGroup(group, attributes, version_, context_));
    }
    if (options_.target.overwrite && begun > 0) {
      const std::vector<std::string> groups(paths_.begin(),
                                            paths_.begin() + std::ssize(tree_.groups));
      IXFORM_RETURN_IF_ERROR(RefreshMembers(target_.place, groups, context_));
    }
    for (size_t first = 0; first < copies_.size();) {
      const size_t count = CountTogether(first);
      begun += count;
      IXFORM_RETURN_IF_ERROR(Begin(begun));
      IXFORM_RETURN_IF_ERROR(count == 1 ? CopyArrays(first, count) : CopyBatch(first, count));
      first += count;
    }
    return claim_->Record(work_.ToJson());
  }

  // How many arrays from `first` on fit in the memory side by side.
  size_t CountTogether(size_t first) const {
    if (is_in_order_ || target_.place.store->traits().is_transactional) return 1;
    const size_t most = std::max(size_t{4} * kMembersAtOnce, copies_.size() / kMostBatches);
    size_t count = 0;
    while (first + count < copies_.size() && count < most &&
           copies_[first + count].FitsIn(options_.memory / kMembersAtOnce))
      ++count;
    return std::max<size_t>(count, 1);
  }

  // While small arrays are replaced, consolidated metadata must not name their erased chunks.
  absl::Status CopyBatch(size_t first, size_t count) {
    std::vector<std::string> paths;
    for (size_t i = first; i < first + count; ++i) {
      copies_[i].DeferConsolidation();
      paths.push_back(tree_.array_paths[i]);
    }
    if (!options_.target.overwrite) return CopyArrays(first, count);
    absl::Status status = RefreshMembers(target_.place, paths, context_, Scope::kAbsent);
    if (status.ok()) status = NoThrow([&] { return CopyArrays(first, count); });
    status.Update(Uninterrupted([&] { return RefreshMembers(target_.place, paths, context_); }));
    return status;
  }

  absl::Status CopyArrays(size_t first, size_t count) {
    const auto report = [&](Index done) {
      if (options_.progress) options_.progress(done_bytes_ + done, total_bytes_);
    };
    const auto copy = [&](Index i) {
      return copies_[first + i].Run(MayReplace(tree_.array_paths[first + i]), [&](Index done) {
        // A failure here shows again before the next member, and before the group is published.
        claim_->Keep().IgnoreError();
        if (count == 1) report(done);
      });
    };
    const int width = std::clamp(target_.place.store->traits().requests_in_flight,
                                 std::min(context_.threads(), kMembersAtOnce), kMembersAtOnce);
    IXFORM_RETURN_IF_ERROR(count == 1 ? copy(0)
                                      : ParallelFor(static_cast<Index>(count), width, copy));
    for (size_t i = first; i < first + count; ++i) done_bytes_ += copies_[i].total_bytes();
    if (count > 1) report(0);
    return absl::OkStatus();
  }

  bool MayReplace(const std::string& path) const {
    return options_.target.overwrite || left_over_.contains(path);
  }

  // Notes at least the first `count` members as this copy's. Each record has twice as many as the
  // one before, since it is written whole.
  absl::Status Begin(size_t count) {
    if (options_.target.overwrite || count <= recorded_) return claim_->Keep();
    const size_t end = std::min(std::max(count, 2 * recorded_), paths_.size());
    const auto check = [&](Index i) {
      const std::string& path = paths_[recorded_ + i];
      return MayReplace(path) ? absl::OkStatus() : CheckNoNode(target_.place.Below(path));
    };
    IXFORM_RETURN_IF_ERROR(
        ParallelFor(static_cast<Index>(end - recorded_), {1, kMembersAtOnce}, check));
    for (; recorded_ < end; ++recorded_) {
      if (!MayReplace(paths_[recorded_])) work_.members.push_back(paths_[recorded_]);
    }
    return claim_->Record(work_.ToJson());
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
  std::set<std::string> left_over_;  // The members that an interrupted copy began.
  std::vector<std::string> paths_;   // Of the groups, and then of the arrays.
  bool is_in_order_ = false;
  size_t recorded_ = 0;
  Index done_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Group> CopyInOrder(std::vector<ArrayCopy> copies, const Json& attributes,
                                  const CopyTarget& target, const CopyOptions& options,
                                  const Context& context) {
  GroupCopy copy(target, options, context);
  IXFORM_RETURN_IF_ERROR(copy.PlanInOrder(std::move(copies), attributes));
  IXFORM_RETURN_IF_ERROR(copy.Run());
  return OpenZarrGroup(target.place, context, {.writable = true, .sync = options.target.sync});
}

absl::StatusOr<Group> CopyGroup(const Group& source, const CopyTarget& target,
                                const CopyOptions& options, const Context& context) {
  GroupCopy copy(target, options, context);
  IXFORM_RETURN_IF_ERROR(copy.Plan(source));
  IXFORM_RETURN_IF_ERROR(copy.Run());
  return OpenZarrGroup(target.place, context, {.writable = true, .sync = options.target.sync});
}

}  // namespace ixform::internal
