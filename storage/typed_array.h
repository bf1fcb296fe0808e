// An array whose element type is known when the program is compiled.
//
//   absl::StatusOr<TypedArray<float>> image = view.Read<float>();
//   float corner = (*image)(0, 0);

#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ixform/storage/array.h"
#include "ixform/transform/result.h"

namespace ixform {
namespace internal {

// The types that DataType::Of takes, but for char, which is text.
template <typename T>
concept Number = (std::integral<T> && !std::same_as<T, char>) || std::same_as<T, float> ||
                 std::same_as<T, double> || std::same_as<T, std::complex<float>> ||
                 std::same_as<T, std::complex<double>>;

// A vector, a span, a std::array or the like, of numbers.
template <typename Range>
concept Numbers = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                  Number<std::ranges::range_value_t<Range>>;

}  // namespace internal

// A span that keeps its elements alive.
template <typename T>
struct OwningSpan : absl::Span<T> {
  Array owner;
};

// In C order. Copies share its elements. T is bool, an integer, float, double or a std::complex.
template <typename T>
class TypedArray {
 public:
  using value_type = T;

  TypedArray(internal::Unchecked, Array array)
      : array_(std::move(array)), size_(static_cast<size_t>(array_.num_elements())) {}

  const Array& array() const ABSL_ATTRIBUTE_LIFETIME_BOUND { return array_; }
  IndexSpan shape() const& ABSL_ATTRIBUTE_LIFETIME_BOUND { return array_.shape(); }
  RankVector<Index> shape() const&& { return {array_.shape().begin(), array_.shape().end()}; }
  size_t size() const { return size_; }

  T* data() const ABSL_ATTRIBUTE_LIFETIME_BOUND { return reinterpret_cast<T*>(array_.data()); }
  T* begin() const ABSL_ATTRIBUTE_LIFETIME_BOUND { return data(); }
  T* end() const ABSL_ATTRIBUTE_LIFETIME_BOUND { return data() + size_; }
  absl::Span<T> span() const& ABSL_ATTRIBUTE_LIFETIME_BOUND { return {data(), size_}; }
  OwningSpan<T> span() const&& { return {span(), array_}; }

  // Takes one index for each dimension, from 0 up to its size. Anything else aborts the program.
  template <std::integral... Indices>
  T& operator()(Indices... indices) const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    const IndexSpan sizes = shape();
    if (sizes.size() != sizeof...(indices)) std::abort();
    Index position = 0;
    size_t d = 0;
    [[maybe_unused]] const auto step = [&](Index index) {
      if (index < 0 || index >= sizes[d]) std::abort();
      position = position * sizes[d++] + index;
    };
    (step(static_cast<Index>(indices)), ...);
    return data()[position];
  }

 private:
  Array array_;
  size_t size_;
};

namespace internal {

// What `->` on a temporary result leads to, which would otherwise pass for a variable.
template <typename T>
struct TemporaryArray : TypedArray<T> {
  const TemporaryArray* operator->() const { return this; }
  RankVector<Index> shape() const { return TypedArray<T>(*this).shape(); }
  OwningSpan<T> span() const { return TypedArray<T>(*this).span(); }
};

}  // namespace internal

// A StatusOr of the array. A loop over `*view.Read<double>()`, or its `->span()`, does not dangle.
template <typename T>
class [[nodiscard]] ReadResult : public RangeResult<TypedArray<T>> {
  using Base = RangeResult<TypedArray<T>>;

 public:
  using Base::Base;

  const TypedArray<T>* operator->() const& { return Base::operator->(); }
  internal::TemporaryArray<T> operator->() && { return {Base::operator*()}; }
};

}  // namespace ixform
