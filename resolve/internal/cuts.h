// The two halves of Split, which views over several arrays combine differently.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "ixform/resolve/internal/partition.h"
#include "ixform/resolve/split.h"

namespace ixform::internal {

// The first position from `position` (which is positive) on, along input dimension d, that has no
// chunk on both of its sides. That may be the dimension's size. Positions count from the origin.
Index NextCut(const IndexTransform& transform, const ChunkGrid& grid,
              const std::vector<Component>& components, int d, Index position);

absl::StatusOr<BlockSizes> ChooseCuts(IndexSpan shape, Index count,
                                      absl::FunctionRef<Index(int d, Index position)> next_cut);

}  // namespace ixform::internal
