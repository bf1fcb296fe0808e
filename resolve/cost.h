// What reading a selection would cost, worked out with no I/O.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/transform/index_transform.h"

namespace ixform {

// How an array is cut up. Both grids span the whole array.
struct ChunkLayout {
  ChunkGrid chunks;                 // The units that are decoded.
  std::optional<ChunkGrid> shards;  // The objects that hold them, where several share one.

  // The units that are stored, and so replaced, as a whole.
  const ChunkGrid& objects() const { return shards ? *shards : chunks; }
};

struct Cost {
  Index chunks_touched = 0;
  Index shards_touched = 0;  // 0 where there are no shards.
  Index bytes_selected = 0;
  Index bytes_decoded = 0;  // If every touched chunk is stored, and is decoded whole.

  friend bool operator==(const Cost&, const Cost&) = default;
};

// Sizes too large for an Index are reported as the largest one.
absl::StatusOr<Cost> EstimateCost(const IndexTransform& transform, const ChunkLayout& layout,
                                  Index item_size);

}  // namespace ixform
