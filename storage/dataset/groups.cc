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

// It has the names and attributes of `like`, and no location.
class DerivedGroup final : public GroupSource {
 public:
  using Opener = std::function<absl::StatusOr<Node>(const std::string& path)>;

  DerivedGroup(Group like, std::string format, Opener open)
      : info_{std::move(format), "", like.info().attributes},
        like_(std::move(like)),
        open_(std::move(open)) {}

  const GroupInfo& info() const override { return info_; }
  absl::StatusOr<Node> Open(const std::string& path) const override { return open_(path); }

  absl::StatusOr<std::vector<std::string>> ListVariables() const override {
    return like_.ListVariables();
  }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> names, ListVariables());
    std::ranges::sort(names);
    return names;
  }

 private:
  const GroupInfo info_;
  const Group like_;
  const Opener open_;
};

// The members of one name, which are all arrays or all groups.
struct Namesakes {
  std::vector<View> arrays;
  std::vector<Group> groups;
};

absl::StatusOr<Namesakes> OpenAll(const std::vector<Group>& groups, const std::string& path) {
  Namesakes found;
  for (size_t i = 0; i < groups.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(Node node, At(groups[i].Open(path), "group ", i));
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
  IXFORM_ASSIGN_OR_RETURN(const auto names, groups[0].ListVariables());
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
  const auto open = [groups, label](const std::string& path) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Namesakes members, OpenAll(groups, path));
    if (!members.groups.empty()) return Node{JoinGroups(members.groups, label)};
    IXFORM_ASSIGN_OR_RETURN(View array, At(internal::JoinMembers(members.arrays, label), path));
    return Node{std::move(array)};
  };
  return Group(std::make_shared<DerivedGroup>(groups[0], "concat", open));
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
      const Json& ours = first.info().attributes[name];
      const Json& theirs = arrays[i].info().attributes[name];
      if (!has_label || ours.is_null() || theirs.is_null() || ours == theirs) continue;
      return InvalidArgument("its attribute ", name, " is ", Brief(ours), " in group 0, but ",
                             Brief(theirs), " in group ", i);
    }
  }
  return has_label ? Concat(arrays, label) : first;
}

Group DecodeCf(const Group& group) {
  const auto open = [group](const std::string& path) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(path));
    if (const Group* below = std::get_if<Group>(&node.value)) return Node{DecodeCf(*below)};
    IXFORM_ASSIGN_OR_RETURN(View array, std::get<View>(node.value).DecodeCf());
    return Node{std::move(array)};
  };
  return Group(std::make_shared<DerivedGroup>(group, "decode_cf", open));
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
