// Moves the elements of a piece, for storage of your own.
//
//   for (const Piece& piece : plan) {
//     const std::vector<float> chunk = Fetch(piece.chunk());
//     absl::Status status = CopyFromChunk(piece, Dense(chunk, chunk_shape), Dense(result, domain));

#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <ranges>
#include <type_traits>

#include "absl/status/statusor.h"
#include "ixform/resolve/plan.h"

namespace ixform {

// Elements in memory, in C order. They are copied as bytes.
template <typename T>
struct DenseArray {
  static_assert(std::is_trivially_copyable_v<T>);

  absl::Span<T> elements;
  RankVector<Index> origin;  // The index of the first element.
  RankVector<Index> shape;
};

// Of a vector or a span, which must outlive the result.
auto Dense(std::ranges::borrowed_range auto&& elements, IndexSpan shape) {
  return DenseArray<std::remove_pointer_t<decltype(std::data(elements))>>{
      {std::data(elements), std::size(elements)},
      RankVector<Index>(shape.size(), 0),
      {shape.begin(), shape.end()}};
}
auto Dense(std::ranges::borrowed_range auto&& elements, const IndexDomain& domain) {
  auto array = Dense(elements, domain.shape());
  array.origin = domain.origin();
  return array;
}

// Where a transform's outputs lie in memory: position p of its domain, counted from the origin, is
// at offset + strides · p.
struct StridedForm {
  RankVector<Index> shape;
  Index offset = 0;
  RankVector<Index> strides;
};

// For memory in which output x lies at `strides` · x. It is empty if there is an index array.
std::optional<StridedForm> ToStridedForm(const IndexTransform& transform, IndexSpan strides);

namespace internal {

// One side of a copy, and which of its elements take part.
struct CopySide {
  template <typename T>
  CopySide(const DenseArray<T>& array, absl::StatusOr<IndexTransform> picked)
      : data(reinterpret_cast<std::byte*>(
            const_cast<std::remove_const_t<T>*>(array.elements.data()))),
        count(static_cast<Index>(array.elements.size())),
        origin(array.origin),
        shape(array.shape),
        picked(std::move(picked)) {}

  std::byte* data;
  Index count;
  IndexSpan origin;
  IndexSpan shape;
  absl::StatusOr<IndexTransform> picked;
};

absl::Status CopyElements(const CopySide& from, const CopySide& to, Index item_size);

}  // namespace internal

// For a read. `result` covers the domain of the planned transform. An array that is too small for
// the piece is an error.
template <typename From, typename T>
  requires std::same_as<const From, const T>
absl::Status CopyFromChunk(const Piece& piece, const DenseArray<From>& chunk,
                           const DenseArray<T>& result) {
  static_assert(!std::is_const_v<T>);
  return internal::CopyElements({chunk, piece.ChunkTransform()}, {result, piece.ResultTransform()},
                                sizeof(T));
}

// For a write. Of several values for one element, the last in C order wins.
template <typename From, typename T>
  requires std::same_as<const From, const T>
absl::Status CopyToChunk(const Piece& piece, const DenseArray<From>& values,
                         const DenseArray<T>& chunk) {
  static_assert(!std::is_const_v<T>);
  return internal::CopyElements({values, piece.ResultTransform()}, {chunk, piece.ChunkTransform()},
                                sizeof(T));
}

}  // namespace ixform
