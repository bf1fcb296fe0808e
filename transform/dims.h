// Index operations in the literal dialect, which is TensorStore's: a negative number is a
// coordinate, nothing is clamped, and a slice keeps its origin.
//
//   absl::StatusOr<IndexTransform> moved =
//       Dims("x", "y").HalfOpen({10, 20}, {30, 40}).TranslateTo({0}).MoveToBack().Apply(transform);
//
// Operations chain: each acts on the dimensions that the one before left, and Apply reports the
// first error. A list of arguments has one entry for each of those dimensions, or one for them all.

#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"

namespace ixform {
namespace internal {
struct DimsState;
}

class Dims {
 public:
  // A vector or other range, a braced list, or one value for all the dimensions. Each is taken as
  // an `Argument`.
  template <typename T, typename Argument>
  struct ListOf : std::vector<T> {
    ListOf() = default;
    // NOLINTBEGIN(google-explicit-constructor)
    ListOf(std::initializer_list<Argument> values) : std::vector<T>(values.begin(), values.end()) {}
    template <std::ranges::range Values>
      requires std::convertible_to<std::ranges::range_value_t<Values>, Argument>
    ListOf(const Values& values) {
      for (const auto& value : values) this->push_back(Argument(value));
    }
    template <std::convertible_to<Argument> One>
    ListOf(const One& value) : std::vector<T>(1, Argument(value)) {}
    // NOLINTEND(google-explicit-constructor)
  };
  using Integers = ListOf<Index, Whole<Index>>;
  using Positions = ListOf<int, Whole<int>>;
  using Names = ListOf<std::string, std::string>;

  // An empty entry leaves that bound, or that dimension, as it is.
  using Bounds = ListOf<std::optional<Index>, OptionalWhole<Index>>;

  template <std::convertible_to<DimensionId>... Ids>
  explicit Dims(Ids... ids) : Dims(std::vector<DimensionId>{DimensionId(std::move(ids))...}) {}
  explicit Dims(std::vector<DimensionId> ids) : ids_(std::move(ids)) {}
  static Dims All() { return Range({}, {}); }

  // The dimensions in Python's range start:stop:step, whose bounds may not pass the rank.
  static Dims Range(OptionalWhole<int> start, OptionalWhole<int> stop, Whole<int> step = 1);

  Dims TranslateBy(Bounds offsets) const;
  Dims TranslateTo(Bounds origins) const;

  // Slices. The new origin is start / step, rounded towards zero.
  Dims HalfOpen(Bounds starts, Bounds stops, Integers steps = {1}) const;
  Dims Closed(Bounds starts, Bounds lasts, Integers steps = {1}) const;
  Dims Sized(Bounds starts, Bounds sizes, Integers steps = {1}) const;

  // Slices each dimension to the interval at its place in `box`.
  Dims Box(const IndexDomain& box) const;

  // Keeps the indices that are multiples of the stride: new index i is old index stride * i.
  Dims Stride(Integers strides) const;

  // Fixes each dimension at one index, and removes it.
  Dims At(Integers indices) const;

  // Puts the dimensions, which must be all that there are, in the order named.
  Dims Transpose() const;
  // Sends each dimension to its position. A single position is where the whole group starts or,
  // if negative, ends.
  Dims MoveTo(Positions positions) const;
  Dims MoveToFront() const { return MoveTo({0}); }
  Dims MoveToBack() const { return MoveTo({-1}); }

  // Adds dimensions with the implicit bounds [0, 1). It must come first in a chain, whose
  // positions then count in the result.
  Dims AddNew() const;

  // Replaces the dimensions by their diagonal, which becomes dimension 0.
  Dims Diagonal() const;

  Dims Label(Names labels) const;

  // True makes that side's bounds implicit, false makes them explicit.
  Dims MarkImplicit(std::optional<bool> lower, std::optional<bool> upper) const;

  // Replaces each dimension by the dimensions of its array.
  Dims Oindex(std::vector<IndexArray> arrays) const;
  // Replaces the dimensions by those of the arrays broadcast together, which come first.
  Dims Vindex(std::vector<IndexArray> arrays) const;
  // The same, for one array whose last axis has a coordinate for each dimension.
  Dims Points(IndexArray points) const;
  // Replaces the dimensions by one, at the place of the first, of the indices at which the mask is
  // true. The mask is in C order, and its positions are coordinates.
  Dims Mask(absl::Span<const bool> values, IndexSpan shape) const;
  Dims Mask(const std::vector<bool>& values) const;

  absl::StatusOr<IndexTransform> Apply(IndexTransform transform) const;

 private:
  using Operation = std::function<absl::Status(internal::DimsState&)>;

  Dims Then(Operation operation) const;

  struct Stretch {
    std::optional<int> start;
    std::optional<int> stop;
    int step;
  };

  std::vector<DimensionId> ids_;
  std::optional<Stretch> range_;  // In place of `ids_`.
  bool adds_new_ = false;
  std::vector<Operation> operations_;
};

// Slices `transform` to `box`. If both have labels, labelled dimensions match by label and the
// others in order. Otherwise the ranks must be equal.
absl::StatusOr<IndexTransform> SliceByDomain(const IndexTransform& transform,
                                             const IndexDomain& box);

}  // namespace ixform
