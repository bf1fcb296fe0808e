// Reads ranges of bytes that lie shuffled in memory.

#pragma once

#include "absl/container/inlined_vector.h"
#include "ixform/storage/bytes.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

struct ShuffledBytes {
  // Whole items as planes, one after the other, and then any bytes that are left over.
  static ShuffledBytes Of(Bytes stored, Index item_size);

  // From a row for bit 0 of byte 0 of every item, then for bit 1, and so on. The number of items is
  // a multiple of 8. The rows are spoilt, and `planes` needs as much room.
  static ShuffledBytes OfBits(MutableBytes rows, Index item_size, std::byte* planes);

  // Fills `into` with the bytes from `offset` on, as they were before they were shuffled.
  void CopyOut(Index offset, MutableBytes into) const;

  absl::InlinedVector<const std::byte*, 8> planes;  // Plane i has byte i of every item.
  Index count = 0;                                  // Of the items.
  const std::byte* left_over = nullptr;
};

}  // namespace ixform::internal
