// The integer type of all coordinates, and its limits.

#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace ixform {

using Index = std::int64_t;

// An inclusive bound of ±kInfIndex means that there is none. With these limits, the difference of
// any two bounds fits an Index.
inline constexpr Index kInfIndex = (Index{1} << 62) - 1;
inline constexpr Index kMaxFiniteIndex = kInfIndex - 1;
inline constexpr int kMaxRank = 32;

// One value for each dimension. Up to rank 8 it does not allocate.
template <typename T>
using RankVector = absl::InlinedVector<T, 8>;

using IndexSpan = absl::Span<const Index>;

// An integer as an argument. Unlike a plain one, it refuses a fraction, which would be cut off, and
// takes the nearest limit for a number that would wrap.
template <typename Integer>
class Whole {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  constexpr Whole(Integer value) : value_(value) {}
  template <std::integral Other>
  constexpr Whole(Other value)
      : value_(std::in_range<Integer>(+value) ? static_cast<Integer>(value)
               : value > 0                    ? std::numeric_limits<Integer>::max()
                                              : std::numeric_limits<Integer>::min()) {}
  template <std::floating_point Real>
  Whole(Real value) = delete;
  constexpr operator Integer() const { return value_; }
  // NOLINTEND(google-explicit-constructor)

 private:
  Integer value_;
};

// The same, or none, which is written {}.
template <typename Integer>
struct OptionalWhole : std::optional<Integer> {
  OptionalWhole() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  OptionalWhole(std::nullopt_t /*none*/) {}
  template <std::convertible_to<Whole<Integer>> Given>
  OptionalWhole(Given value) : std::optional<Integer>(Whole<Integer>(value)) {}
  template <std::integral Given>
  OptionalWhole(std::optional<Given> value) {
    if (value) this->emplace(Whole<Integer>(*value));
  }
  // NOLINTEND(google-explicit-constructor)
};

namespace internal {

// Marks constructors whose caller has already established the class's invariants.
struct Unchecked {};

}  // namespace internal
}  // namespace ixform
