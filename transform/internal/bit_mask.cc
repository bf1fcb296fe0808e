#include "ixform/transform/internal/bit_mask.h"

#include <cstring>

namespace ixform::internal {
namespace {

uint64_t PackWord(const std::byte* bytes) {
  constexpr uint64_t kLowSeven = 0x7f7f7f7f7f7f7f7f;
  constexpr uint64_t kGatherTops = 0x0002040810204081;
  uint64_t word = 0;
  for (int i = 0; i < 64; i += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, bytes + i, sizeof eight);
    // The top bit of each byte says whether it is not 0, and the product lines those up.
    const uint64_t tops = (((eight & kLowSeven) + kLowSeven) | eight) & ~kLowSeven;
    word |= tops * kGatherTops >> 56 << i;
  }
  return word;
}

}  // namespace

BitMask::BitMask(const std::byte* bytes, IndexSpan shape)
    : shape_(shape.begin(), shape.end()), size_(SaturatingProduct(shape)), words_(size_ / 64 + 2) {
  for (Index w = 0; w < size_ / 64; ++w) words_[w] = PackWord(bytes + 64 * w);
  std::byte last[64] = {};
  std::copy_n(bytes + size_ / 64 * 64, size_ % 64, last);
  words_[size_ / 64] = PackWord(last);
  CountWords();
}

BitMask::BitMask(const BitMask& whole, IndexSpan origin, IndexSpan shape)
    : shape_(shape.begin(), shape.end()), size_(SaturatingProduct(shape)), words_(size_ / 64 + 2) {
  uint64_t filled = 0;
  whole.ForEachRow(origin, shape, [&, length = shape.back()](Index start) {
    for (Index done = 0; done < length; done += 64) {
      const uint64_t bits = whole.Bits(start + done, length - done);
      words_[filled / 64] |= bits << filled % 64;
      words_[filled / 64 + 1] |= bits >> 1 >> (63 - filled % 64);
      filled += std::min<Index>(64, length - done);
    }
  });
  CountWords();
}

void BitMask::CountWords() {
  before_.reserve(words_.size() + 1);
  before_.push_back(0);
  for (const uint64_t word : words_) before_.push_back(before_.back() + CountBits(word));
}

Index BitMask::CountRuns() const {
  Index runs = 0;
  uint64_t carry = 0;
  for (const uint64_t word : words_) {
    runs += CountBits(word & ~(word << 1 | carry));
    carry = word >> 63;
  }
  return runs;
}

void BitMask::ListOffsets(Index first, IndexSpan strides, Index* offsets) const {
  // Axes that continue one another make one long row.
  size_t outer = shape_.size() - 1;
  Index length = shape_.back();
  const Index step = strides.back();
  while (outer > 0 && strides[outer - 1] == MulAdd(0, step, length)) length *= shape_[--outer];
  RankVector<Index> row(outer, 0);
  Index start = 0;
  do {
    const Index base = MulAdd(first, 1, Dot(row, strides));
    ForEachTrue(start, length, [&offsets, base, step](Index i) { *offsets++ = base + i * step; });
    start += length;
  } while (Advance(absl::MakeSpan(row), shape_));
}

Index BitMask::Find(bool value, Index start) const {
  for (; start < size_; start = (start / 64 + 1) * 64) {
    const uint64_t word = words_[start / 64];
    const uint64_t matches = (value ? word : ~word) >> start % 64;
    if (matches != 0) return start + std::countr_zero(matches);
  }
  return size_;
}

}  // namespace ixform::internal
