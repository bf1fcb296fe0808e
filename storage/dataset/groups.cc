#include "ixform/storage/groups.h"

#include <algorithm>

#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::At;
using internal::InvalidArgument;

// Links may lead round in a circle.
constexpr int kMaxDepth = 32;

Group Derive(Group group, std::string format) {
  group.format = std::move(format);
  group.location.clear();
  group.internal_editor = nullptr;
  if (group.list_netcdf_members)
    group.list_members = [list = group.list_netcdf_members] {
      absl::StatusOr<std::vector<std::string>> names = list();
      if (names.ok()) std::ranges::sort(*names);
      return names;
    };
  return group;
}

// The members of one name, which are all arrays or all groups.
struct Namesakes {
  std::vector<View> arrays;
  std::vector<Group> groups;
};

absl::StatusOr<Namesakes> OpenAll(const std::vector<Group>& groups, const std::string& path) {
  Namesakes found;
  for (size_t i = 0; i < groups.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(Node node, At(groups[i].open_member(path), "group ", i));
    if (View* array = std::get_if<View>(&node.value)) {
      found.arrays.push_back(std::move(*array));
    } else {
      found.groups.push_back(std::get<Group>(std::move(node.value)));
    }
  }
  if (found.arrays.empty() || found.groups.empty()) return found;
  return InvalidArgument(path, " is an array in one group and a group in another");
}

absl::Status CheckPacking(const std::vector<View>& arrays) {
  for (size_t i = 1; i < arrays.size(); ++i) {
    const std::string_view name =
        internal::FindPackingDifference(arrays[0].info(), arrays[i].info());
    if (name.empty()) continue;
    return InvalidArgument("its ", name, " differs between groups 0 and ", i,
                           ": apply decode_cf to each group before joining them");
  }
  return absl::OkStatus();
}

// Returns whether some array has the label.
absl::StatusOr<bool> CheckGroups(const std::vector<Group>& groups, const std::string& label,
                                 int depth) {
  if (depth > kMaxDepth) return InvalidArgument("groups are nested past the limit of ", kMaxDepth);
  IXFORM_ASSIGN_OR_RETURN(const auto names, Derive(groups[0], "").list_members());
  bool has_label = false;
  for (const std::string& name : names) {
    // A member that cannot be opened says so when it is asked for, and does not spoil the others.
    const absl::StatusOr<Namesakes> members = OpenAll(groups, name);
    if (!members.ok()) continue;
    if (!members->groups.empty()) {
      IXFORM_ASSIGN_OR_RETURN(const bool below,
                              At(CheckGroups(members->groups, label, depth + 1), name));
      has_label |= below;
    } else if (members->arrays[0].domain().Find(label).ok()) {
      IXFORM_RETURN_IF_ERROR(At(CheckPacking(members->arrays), name));
      has_label = true;
    }
  }
  return has_label;
}

Group JoinGroups(const std::vector<Group>& groups, const std::string& label) {
  Group joined = Derive(groups[0], "concat");
  joined.open_member = [groups, label](const std::string& path) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Namesakes members, OpenAll(groups, path));
    if (!members.groups.empty()) return Node{JoinGroups(members.groups, label)};
    IXFORM_ASSIGN_OR_RETURN(View array, At(internal::JoinMembers(members.arrays, label), path));
    return Node{std::move(array)};
  };
  return joined;
}

}  // namespace

absl::StatusOr<View> internal::JoinMembers(const std::vector<View>& arrays,
                                           const std::string& label) {
  const View& first = arrays.at(0);
  const bool has_label = first.domain().Find(label).ok();
  if (has_label) IXFORM_RETURN_IF_ERROR(CheckPacking(arrays));
  for (size_t i = 1; i < arrays.size(); ++i) {
    if (!has_label && arrays[i].shape() != first.shape()) {
      return InvalidArgument("it has no dimension \"", label, "\", and its shape differs between ",
                             "groups 0 and ", i);
    }
    // Times that count from different dates would join silently into wrong ones.
    for (const char* name : {"units", "calendar"}) {
      const Json ours = FindAttribute(first.info(), name).value;
      const Json theirs = FindAttribute(arrays[i].info(), name).value;
      if (!has_label || ours.is_null() || theirs.is_null() || ours == theirs) continue;
      return InvalidArgument("its attribute ", name, " is ", Brief(ours), " in group 0, but ",
                             Brief(theirs), " in group ", i);
    }
  }
  return has_label ? Concat(arrays, label) : first;
}

Group DecodeCf(const Group& group) {
  Group decoded = Derive(group, "decode_cf");
  decoded.open_member = [open =
                             group.open_member](const std::string& path) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Node node, open(path));
    if (const Group* below = std::get_if<Group>(&node.value)) return Node{DecodeCf(*below)};
    IXFORM_ASSIGN_OR_RETURN(View array, std::get<View>(node.value).DecodeCf());
    return Node{std::move(array)};
  };
  return decoded;
}

absl::StatusOr<Group> Concat(const std::vector<Group>& groups, const std::string& label) {
  if (groups.empty()) return InvalidArgument("there are no groups to join");
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(const bool has_label, CheckGroups(groups, label, 0));
    if (!has_label)
      return InvalidArgument("no array of all groups has a dimension \"", label, "\"");
    return JoinGroups(groups, label);
  });
}

}  // namespace ixform
