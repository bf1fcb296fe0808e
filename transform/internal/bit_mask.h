// A boolean mask as one bit for each element, in C order.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ixform/transform/index.h"
#include "ixform/transform/internal/arithmetic.h"

namespace ixform::internal {

// Without the instruction, which baseline x86-64 lacks, std::popcount is a call.
inline Index CountBits(uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
  return static_cast<Index>(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

class BitMask {
 public:
  // Any byte but 0 is true.
  BitMask(const std::byte* bytes, IndexSpan shape);

  // The part of `whole` in a box that is not empty.
  BitMask(const BitMask& whole, IndexSpan origin, IndexSpan shape);

  IndexSpan shape() const { return shape_; }
  Index size() const { return size_; }
  Index count() const { return before_.back(); }

  // How many stretches of true elements there are.
  Index CountRuns() const;

  // How many elements before `position` are true. It may be size().
  Index CountBefore(Index position) const {
    const auto at = static_cast<uint64_t>(position);
    return before_[at / 64] + CountBits(words_[at / 64] & ((uint64_t{1} << at % 64) - 1));
  }

  // Calls visit(i) for each true element from `start` on, `count` of them, with i counted from
  // there.
  void ForEachTrue(Index start, Index count, auto&& visit) const {
    for (Index done = 0; done < count; done += 64) {
      for (uint64_t bits = Bits(start + done, count - done); bits != 0; bits &= bits - 1)
        visit(done + std::countr_zero(bits));
    }
  }

  // Calls visit(position) where each row of a box starts, in C order. Rows run along the last axis.
  void ForEachRow(IndexSpan origin, IndexSpan shape, auto&& visit) const {
    const RankVector<Index> strides = ContiguousStrides(shape_);
    const Index corner = Dot(origin, strides);
    if (shape.size() == 1) return visit(corner);
    const size_t rows = shape.size() - 2;
    RankVector<Index> plane(rows, 0);
    do {
      const Index first = corner + Dot(plane, strides);
      for (Index i = 0, step = strides[rows]; i < shape[rows]; ++i) visit(first + i * step);
    } while (Advance(absl::MakeSpan(plane), shape));
  }

  // Writes first + strides · coordinates for each true element.
  void ListOffsets(Index first, IndexSpan strides, Index* offsets) const;

  // Calls visit(offset, count) for stretches of those offsets, whose step is the last stride.
  void ForEachRun(Index first, IndexSpan strides, auto&& visit) const {
    ForEachEvenStretch(first, strides,
                       [&, step = strides.back()](Index start, Index length, Index base) {
                         const Index end = start + length;
                         for (Index from = Find(true, start, end); from < end;) {
                           const Index to = Find(false, from, end);
                           visit(MulAdd(base, step, from - start), to - from);
                           from = Find(true, to, end);
                         }
                       });
  }

 private:
  // Calls visit(position, length, offset) for each row. Axes that continue one another make one.
  void ForEachEvenStretch(Index first, IndexSpan strides, auto&& visit) const {
    size_t outer = shape_.size() - 1;
    Index length = shape_.back();
    while (outer > 0 && strides[outer - 1] == MulAdd(0, strides.back(), length))
      length *= shape_[--outer];
    if (outer == 0) return visit(0, length, first);
    const Index rows = shape_[outer - 1];
    const Index row_step = strides[outer - 1];
    RankVector<Index> plane(outer - 1, 0);
    Index start = 0;
    do {
      const Index base = MulAdd(first, 1, Dot(plane, strides));
      for (Index i = 0; i < rows; ++i, start += length)
        visit(start, length, MulAdd(base, row_step, i));
    } while (Advance(absl::MakeSpan(plane), shape_));
  }

  // The first position from `start` up to `end` that has this value, or else `end`.
  Index Find(bool value, Index start, Index end) const {
    for (; start < end; start += 64) {
      const uint64_t matches = value ? Bits(start, 64) : ~Bits(start, 64);
      if (matches != 0) return std::min(start + std::countr_zero(matches), end);
    }
    return end;
  }

  // The `count` bits from `start` on, or 64 of them.
  uint64_t Bits(Index start, Index count) const {
    const auto word = static_cast<uint64_t>(start) / 64;
    const auto skipped = static_cast<uint64_t>(start) % 64;
    const uint64_t bits = words_[word] >> skipped | words_[word + 1] << 1 << (63 - skipped);
    return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1);
  }

  void CountWords();

  RankVector<Index> shape_;
  Index size_;
  std::vector<uint64_t> words_;  // There are over 64 clear bits from size() on.
  std::vector<Index> before_;    // For each word, and then the count of all.
};

}  // namespace ixform::internal
