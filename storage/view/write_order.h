// Keeps "the last in C order wins" true where several members of a join are one array.

#pragma once

#include "ixform/storage/view/leaves.h"

namespace ixform::internal {

absl::StatusOr<Leaves> LeavesForWriting(const Source& source, const Transfer& transfer);

}  // namespace ixform::internal
