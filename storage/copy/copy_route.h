// Chooses the blocks in which a copy moves its elements.

#pragma once

#include <optional>
#include <vector>

#include "ixform/storage/blocks.h"

namespace ixform::internal {

struct CopyRoute {
  // Each block is whole objects of the target.
  ChunkGrid write_blocks;

  // Set if those blocks would decode each source chunk many times. The copy then reads these, into
  // an intermediate array whose chunks each lie in one block of either kind.
  std::optional<ChunkGrid> read_blocks;
  std::vector<ChunkSizes> intermediate_chunks;
};

// `source_chunk` is in the view's positions. A block has at most `most_elements`, or one object.
// Unless `is_greedy`, it grows only as far as that saves decoding.
absl::StatusOr<CopyRoute> ChooseRoute(IndexSpan shape, IndexSpan source_chunk,
                                      const ChunkGrid& target, Index most_elements, bool is_greedy,
                                      bool may_use_intermediate);

// The positions in `view` that each of its source's stored objects holds. Nothing unless few are
// stored, and the view is a box with steps.
std::optional<std::vector<Block>> FindStoredParts(const View& view);

// The cells of `grid` that the parts touch, in C order.
std::vector<Block> BlocksAround(const std::vector<Block>& parts, const ChunkGrid& grid);

}  // namespace ixform::internal
