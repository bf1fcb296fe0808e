// An immutable n-dimensional array of indices, which is cheap to copy and to slice.
//
//   absl::StatusOr<IndexArray> rows = IndexArray::From(std::vector<int>{7, 2, 30});
//   absl::StatusOr<IndexArray> runs = IndexArray::FromRanges({0, 5000}, {1450, 6450});
//
// It owns its values. Where they are mostly consecutive it stores them as runs, which changes its
// size and speed but never its behaviour.

#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <ostream>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"
#include "ixform/transform/index_interval.h"

namespace ixform {
namespace internal {

struct IndexLayout;

// Integers of any width in a caller's memory, in the machine's byte order.
struct IntegerBuffer {
  const void* data;
  int item_size;
  bool is_signed;
  IndexSpan shape;
  IndexSpan byte_strides;
};

template <typename Container>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Container&>()))>;

template <typename Container>
concept IntegerContainer =
    std::integral<ElementOf<Container>> && !std::same_as<ElementOf<Container>, bool>;

}  // namespace internal

class IndexArray {
 public:
  // Rank 0, holding 0.
  IndexArray() = default;
  explicit IndexArray(internal::IndexLayout layout);

  // Copies a contiguous container of any integer type. `shape` is in C order.
  template <internal::IntegerContainer Container>
  static absl::StatusOr<IndexArray> From(const Container& values, IndexSpan shape) {
    using T = internal::ElementOf<Container>;
    return FromContiguous({std::data(values), sizeof(T), std::is_signed_v<T>, shape, {}},
                          std::size(values));
  }
  template <internal::IntegerContainer Container>
  static absl::StatusOr<IndexArray> From(const Container& values) {
    return From(values, {static_cast<Index>(std::size(values))});
  }

  // The ranges [starts[i], stops[i]), one after the other. They may overlap, in any order.
  static absl::StatusOr<IndexArray> FromRanges(IndexSpan starts, IndexSpan stops);

  int rank() const { return static_cast<int>(shape().size()); }
  IndexSpan shape() const;
  Index num_elements() const;

  // `position` must lie inside the shape, except along axes of size 1, where it is ignored.
  Index operator()(IndexSpan position) const;

  // The smallest interval that holds every value.
  IndexInterval FindRange() const;

  // Every value, in C order.
  absl::StatusOr<std::vector<Index>> ToVector() const;

  bool is_run_encoded() const;

  // The size of the values' buffer, which slices of one array share.
  size_t stored_bytes() const;

  // Nested lists, abbreviated where they are long.
  std::string ToString() const;

  const internal::IndexLayout& internal_layout() const;

  friend bool operator==(const IndexArray& a, const IndexArray& b);
  template <typename H>
  friend H AbslHashValue(H hash, const IndexArray& array) {
    return H::combine(std::move(hash), array.shape(), array.Sample(array.shape()));
  }
  friend std::ostream& operator<<(std::ostream& out, const IndexArray& array) {
    return out << array.ToString();
  }

 private:
  friend class IndexTransform;

  static absl::StatusOr<IndexArray> FromContiguous(internal::IntegerBuffer buffer, size_t count);

  // A few values, spread over `shape`, so that hashing costs the same at any size.
  RankVector<Index> Sample(IndexSpan shape) const;

  std::shared_ptr<const internal::IndexLayout> layout_;
};

}  // namespace ixform
