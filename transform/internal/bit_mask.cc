#include "ixform/transform/internal/bit_mask.h"

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ixform::internal {
namespace {

#ifdef __SSE2__
uint64_t PackWord(const std::byte* bytes) {
  uint64_t zeros = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 64; i += 16) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    zeros |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128())))
             << i;
  }
  return ~zeros;
}
#else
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
#endif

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
  before_.resize(words_.size() + 1);
  Index* before = before_.data();
  Index total = 0;
  for (const uint64_t word : words_) *++before = total += CountBits(word);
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
  ForEachEvenStretch(
      first, strides, [&, step = strides.back()](Index start, Index length, Index base) {
        Index* next = offsets;
        ForEachTrue(start, length, [&next, base, step](Index i) { *next++ = base + i * step; });
        offsets = next;
      });
}

}  // namespace ixform::internal
