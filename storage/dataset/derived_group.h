// Groups whose members are made from those of other groups, when they are opened.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ixform/storage/dataset/variables.h"
#include "ixform/storage/node.h"

namespace ixform::internal {

using MemberOpener = std::function<absl::StatusOr<Node>(const std::string& name)>;  // Not a path.

struct Derivation {
  GroupInfo info;
  absl::StatusOr<Names> variables = Names();  // A group that cannot list still opens members.
  MemberOpener open;
  std::vector<Group> sources;
};

// With the attributes and the variables of `group`, which `open` passes on as they are.
Derivation DeriveFrom(const Group& group, std::string format);

// An `open` that applies one function to the arrays of `group`, and another to its groups.
MemberOpener MapMembers(Group group, std::function<absl::StatusOr<View>(const View&)> map_array,
                        std::function<absl::StatusOr<Group>(const Group&)> map_group);

// An `open` that keeps what it has opened.
MemberOpener Memoized(MemberOpener open);

// It is saved and pickled as its members, each of which knows its own steps.
Group MakeDerivedGroup(Derivation derivation);

}  // namespace ixform::internal
