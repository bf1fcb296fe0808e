// Copies a group with all that is below it.

#pragma once

#include "ixform/storage/copy/array_copy.h"

namespace ixform::internal {

absl::StatusOr<Group> CopyGroup(const Group& source, const CopyTarget& target,
                                const CopyOptions& options, const Context& context);

}  // namespace ixform::internal
