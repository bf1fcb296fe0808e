#include "ixform/storage/chunked/edge_chunk.h"

#include <algorithm>

#include "ixform/storage/scatter/kernels.h"
#include "ixform/transform/internal/arithmetic.h"

namespace ixform::internal {

absl::StatusOr<std::string> EncodeEdgeChunk(const ChunkFormat& format, IndexSpan inside,
                                            MutableBytes elements) {
  absl::StatusOr<std::string> encoded = EncodeChunk(format, elements);
  if (!absl::IsInvalidArgument(encoded.status()) || inside == format.shape) return encoded;
  // That attempt left the elements in the stored byte order.
  SwapBytes(format.swap_unit, elements.data(), format.decoded_bytes);
  RankVector<Index> position(format.shape.size(), 0);
  RankVector<Index> nearest = position;
  do {
    for (size_t d = 0; d < position.size(); ++d) nearest[d] = std::min(position[d], inside[d] - 1);
    if (nearest == position) continue;
    std::copy_n(&elements[Dot(nearest, format.byte_strides)], format.dtype.item_size(),
                &elements[Dot(position, format.byte_strides)]);
  } while (Advance(absl::MakeSpan(position), format.shape));
  return EncodeChunk(format, elements);
}

}  // namespace ixform::internal
