// The one join, which is behind OpenDataset and Concat of groups.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/dataset/member.h"

namespace ixform::internal {

struct JoinOptions {
  std::string label;
  Names dropped;
  bool sorts = false;
  bool decodes = false;

  // Whether a member is opened, and may fail, only when a read touches it. Such a join also stacks.
  bool is_lazy = false;
};

// The members' steps are loaded.
absl::StatusOr<Group> JoinGroups(std::vector<JoinMember> members, const JoinOptions& options);

// How many files like this one are opened side by side.
int CountOpensAtOnce(std::string_view location, const Context& context);
int CountOpensAtOnce(const Group& group);

}  // namespace ixform::internal
