// Reads ranges of bytes that lie shuffled in memory.

#pragma once

#include "absl/container/inlined_vector.h"
#include "ixform/storage/bytes.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

struct ShuffledBytes {
  // Whole items as planes, one after the other, and then any bytes that are left over.
  static ShuffledBytes Of(Bytes stored, Index item_size);

  // Fills `into` with the bytes from `offset` on, as they were before they were shuffled.
  void CopyOut(Index offset, MutableBytes into) const;

  absl::InlinedVector<const std::byte*, 8> planes;  // Plane i has byte i of every item.
  Index count = 0;                                  // Of the items.
  const std::byte* left_over = nullptr;
};

}  // namespace ixform::internal
