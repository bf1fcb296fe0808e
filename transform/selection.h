// Selections in NumPy's dialect: negative indices wrap, slices clamp, and results start at 0.
//
//   Selection batch = Selection().Select(Slice(0, 800, 4), Indices({7, 2, 30}), 0);
//   absl::StatusOr<Selection> same = Selection::Parse("[0:800:4, [7, 2, 30], 0]");
//
// Building one never fails: a bad term is reported when the selection is applied.

#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/transform/index_array.h"
#include "ixform/transform/index_transform.h"

namespace ixform {

// Python's start:stop:step. Slice() is `:`, and Slice({}, {}, -1) is `::-1`.
struct Slice {
  explicit Slice() = default;
  explicit Slice(OptionalWhole<Index> start, OptionalWhole<Index> stop, Whole<Index> step = 1)
      : start(start), stop(stop), step(step) {}

  std::optional<Index> start;
  std::optional<Index> stop;
  Index step = 1;
};

// Python's `...` and `None`.
struct Ellipsis {
  explicit Ellipsis() = default;
};
struct NewAxis {
  explicit NewAxis() = default;
};

namespace internal {

struct MaskTerm {
  RankVector<Index> shape;
  std::vector<IndexArray> coordinates;  // Of the true elements, along each axis. At least one.
};

}  // namespace internal

// One entry between the brackets.
class Term {
 public:
  using Value =
      std::variant<Index, Slice, Ellipsis, NewAxis, IndexArray, internal::MaskTerm, absl::Status>;

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Term(T index) : value_(static_cast<Index>(index)) {
    if (std::is_unsigned_v<T> && static_cast<Index>(index) < 0) value_ = TooLarge(index);
  }
  Term(Slice slice) : value_(slice) {}
  Term(Ellipsis ellipsis) : value_(ellipsis) {}
  Term(NewAxis axis) : value_(axis) {}
  Term(IndexArray array) : value_(std::move(array)) {}
  Term(absl::StatusOr<IndexArray> array)
      : value_(array.ok() ? Value(*std::move(array)) : Value(array.status())) {}
  // NOLINTEND(google-explicit-constructor)
  Term(internal::Unchecked, Value value) : value_(std::move(value)) {}

  const Value& internal_value() const { return value_; }

 private:
  static absl::Status TooLarge(std::uint64_t index);

  Value value_;
};

// An array of integers of any type, copied. `shape` is in C order.
template <internal::IntegerContainer Container>
Term Indices(const Container& values) {
  return IndexArray::From(values);
}
template <internal::IntegerContainer Container>
Term Indices(const Container& values, IndexSpan shape) {
  return IndexArray::From(values, shape);
}
inline Term Indices(std::initializer_list<Index> values) { return IndexArray::From(values); }

// The same as the array of all indices in [starts[i], stops[i]), but it is never expanded.
inline Term Ranges(IndexSpan starts, IndexSpan stops) {
  return IndexArray::FromRanges(starts, stops);
}

// A boolean mask, whose shape must match the dimensions that it selects from.
Term Mask(absl::Span<const bool> values, IndexSpan shape);
Term Mask(const std::vector<bool>& values);

// A chain of indexing steps.
class Selection {
 public:
  // Where the dimensions of index arrays go.
  enum class Mode : std::uint8_t {
    kNumPy,       // []: arrays broadcast together, in place if adjacent and otherwise first.
    kOuter,       // oindex: each array selects along its own dimension.
    kVectorized,  // vindex: arrays broadcast together, and come first.
  };

  // Supplies the array that `@name` stands for.
  using ArrayLoader = std::function<absl::StatusOr<Term>(std::string_view name)>;

  // Selects everything.
  explicit Selection() = default;

  // Reads a chain as typed in Python, such as "[2:8, ..., None][::-1].oindex[[3, 1], :].T".
  // `ranges([0, 50], [10, 60])` is a list of ranges.
  static absl::StatusOr<Selection> Parse(std::string_view text, const ArrayLoader& load = {});

  // Each of these returns the chain with one more step.
  template <std::convertible_to<Term>... Terms>
  Selection Select(Terms&&... terms) const {
    return Then(Mode::kNumPy, {Term(std::forward<Terms>(terms))...});
  }
  template <std::convertible_to<Term>... Terms>
  Selection Oindex(Terms&&... terms) const {
    return Then(Mode::kOuter, {Term(std::forward<Terms>(terms))...});
  }
  template <std::convertible_to<Term>... Terms>
  Selection Vindex(Terms&&... terms) const {
    return Then(Mode::kVectorized, {Term(std::forward<Terms>(terms))...});
  }
  Selection Then(Mode mode, std::vector<Term> terms) const;

  // `order` names every dimension once. Without it, the dimensions are reversed.
  Selection Transpose(std::optional<std::vector<DimensionId>> order = std::nullopt) const;

  // Narrows `transform`, whose domain must be finite. Positions count from its origin.
  absl::StatusOr<IndexTransform> Apply(IndexTransform transform) const;

 private:
  struct Indexing {
    Mode mode;
    std::vector<Term> terms;
  };
  using Order = std::optional<std::vector<DimensionId>>;

  std::vector<std::variant<Indexing, Order>> steps_;
};

}  // namespace ixform
