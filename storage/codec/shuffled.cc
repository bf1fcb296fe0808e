#include "ixform/storage/codec/shuffled.h"

#include <algorithm>

#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {
namespace {

// In each pair of bytes, exchanges the bits of `low` that are `kShift` above `kMask` with the bits
// of `high` at `kMask`.
template <int kShift, uint8_t kMask>
void ExchangeBits(uint8_t* __restrict low, uint8_t* __restrict high, Index size) {
  for (Index i = 0; i < size; ++i) {
    const uint8_t differing = (low[i] >> kShift ^ high[i]) & kMask;
    low[i] ^= differing << kShift;
    high[i] ^= differing;
  }
}

// Of eight rows of `size` bytes, transposes the square of bits in each column.
void TransposeBits(uint8_t* rows, Index size) {
  ExchangeBits<4, 0x0f>(rows, rows + 4 * size, 4 * size);
  for (const Index row : {0, 4})
    ExchangeBits<2, 0x33>(rows + row * size, rows + (row + 2) * size, 2 * size);
  for (const Index row : {0, 2, 4, 6})
    ExchangeBits<1, 0x55>(rows + row * size, rows + (row + 1) * size, size);
}

}  // namespace

ShuffledBytes ShuffledBytes::Of(Bytes stored, Index item_size) {
  if (item_size > std::ssize(stored)) item_size = 1;
  ShuffledBytes bytes{.count = std::ssize(stored) / item_size};
  for (Index i = 0; i < item_size; ++i) bytes.planes.push_back(stored.data() + i * bytes.count);
  bytes.left_over = stored.data() + item_size * bytes.count;
  return bytes;
}

ShuffledBytes ShuffledBytes::OfBits(MutableBytes rows, Index item_size, std::byte* planes) {
  const Index count = std::ssize(rows) / item_size;
  for (Index at = 0; at < count * item_size; at += count) {
    TransposeBits(reinterpret_cast<uint8_t*>(&rows[at]), count / 8);
    Unshuffle(8, count / 8, &rows[at], planes + at);
  }
  ShuffledBytes bytes = Of({planes, rows.size()}, item_size);
  bytes.left_over = rows.data() + count * item_size;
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
