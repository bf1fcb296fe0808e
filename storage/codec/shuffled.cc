#include "ixform/storage/codec/shuffled.h"

#include <algorithm>

#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {

ShuffledBytes ShuffledBytes::Of(Bytes stored, Index item_size) {
  if (item_size > std::ssize(stored)) item_size = 1;
  ShuffledBytes bytes{.count = std::ssize(stored) / item_size};
  for (Index i = 0; i < item_size; ++i) bytes.planes.push_back(stored.data() + i * bytes.count);
  bytes.left_over = stored.data() + item_size * bytes.count;
  return bytes;
}

void ShuffledBytes::CopyOut(Index offset, MutableBytes into) const {
  const Index item_size = std::ssize(planes);
  const Index end = offset + std::ssize(into);
  const auto copy_singly = [&](Index from, Index to) {
    for (Index at = from; at < to; ++at) {
      const Index item = at / item_size;
      into[at - offset] = item < count ? planes[at % item_size][item] : left_over[at % item_size];
    }
  };
  const Index first = (offset + item_size - 1) / item_size;
  const Index last = end / item_size;
  if (first >= last) return copy_singly(offset, end);
  copy_singly(offset, first * item_size);
  UnshufflePlanes(planes, first, last - first, &into[first * item_size - offset]);
  copy_singly(last * item_size, end);
}

}  // namespace ixform::internal
