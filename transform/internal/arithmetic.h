// Exact integer arithmetic on indices.

#pragma once

#include <limits>
#include <optional>

#include "ixform/transform/index.h"

namespace ixform::internal {

// Holds any a + b * c of three indices.
using Wide = __int128;

constexpr bool IsFinite(Wide value) {
  return value >= -kMaxFiniteIndex && value <= kMaxFiniteIndex;
}
constexpr bool FitsIndex(Wide value) { return value == static_cast<Index>(value); }

template <typename T>
constexpr T FloorDiv(T a, T b) {
  const T quotient = a / b;
  return quotient - (quotient * b != a && (a < 0) != (b < 0));
}
template <typename T>
constexpr T CeilDiv(T a, T b) {
  const T quotient = a / b;
  return quotient + (quotient * b != a && (a < 0) == (b < 0));
}

// a / b, without the slow instruction for the usual steps of ±1.
constexpr Index DivideByStep(Index a, Index b) { return b == 1 || b == -1 ? a * b : a / b; }

// offset + stride * value, where the final result is known to fit though a part may not.
constexpr Index MulAdd(Index offset, Index stride, Index value) {
  return static_cast<Index>(static_cast<uint64_t>(offset) +
                            static_cast<uint64_t>(stride) * static_cast<uint64_t>(value));
}

// Empty on overflow.
inline std::optional<Index> Product(IndexSpan factors, Index product = 1) {
  bool overflow = false;
  for (const Index factor : factors) {
    if (factor == 0) return 0;
    overflow |= __builtin_mul_overflow(product, factor, &product);
  }
  return overflow ? std::nullopt : std::optional(product);
}

inline Index SaturatingProduct(IndexSpan factors, Index product = 1) {
  return Product(factors, product).value_or(std::numeric_limits<Index>::max());
}

// The strides of a C-order array.
inline RankVector<Index> ContiguousStrides(IndexSpan shape, Index item_size = 1) {
  RankVector<Index> strides(shape.size());
  for (size_t d = shape.size(); d-- > 0;) {
    strides[d] = item_size;
    item_size = MulAdd(0, item_size, shape[d]);
  }
  return strides;
}

// Steps `position` through `shape` in C order. False once it has wrapped around to zero.
inline bool Advance(absl::Span<Index> position, IndexSpan shape) {
  for (size_t d = position.size(); d-- > 0;) {
    if (++position[d] < shape[d]) return true;
    position[d] = 0;
  }
  return false;
}

inline Index Dot(IndexSpan a, IndexSpan b) {
  Index sum = 0;
  for (size_t d = 0; d < a.size(); ++d) sum = MulAdd(sum, a[d], b[d]);
  return sum;
}

}  // namespace ixform::internal
