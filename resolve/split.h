// Cuts a selection into blocks that share no chunk, for workers that do not talk to each other.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/transform/index_transform.h"

namespace ixform {

// For each input dimension, the sizes of the blocks along it. The blocks are the product.
using BlockSizes = std::vector<std::vector<Index>>;

// Makes about `count` blocks, or as many as the chunks allow. It cuts only along strided and sorted
// dimensions, from the first on, and keeps the others whole.
absl::StatusOr<BlockSizes> Split(const IndexTransform& transform, const ChunkGrid& grid,
                                 Whole<Index> count);

}  // namespace ixform
