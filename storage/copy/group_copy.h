// Copies a group with all that is below it.

#pragma once

#include "ixform/storage/copy/array_copy.h"

namespace ixform::internal {

absl::StatusOr<Group> CopyGroup(const Group& source, const CopyTarget& target,
                                const CopyOptions& options, const Context& context);

// Runs copies that are planned for the members "0", "1" and so on of `target`, one after the other,
// and then gives the group `attributes`. In a group that exists, those are null meanwhile.
absl::StatusOr<Group> CopyInOrder(std::vector<ArrayCopy> copies, const Json& attributes,
                                  const CopyTarget& target, const CopyOptions& options,
                                  const Context& context);

}  // namespace ixform::internal
