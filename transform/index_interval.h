// A range of consecutive indices, which may be empty or unbounded.

#pragma once

#include <ostream>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "ixform/transform/index.h"

namespace ixform {

class IndexInterval {
 public:
  // (-inf, +inf).
  constexpr IndexInterval() = default;
  constexpr IndexInterval(internal::Unchecked, Index inclusive_min, Index exclusive_max)
      : inclusive_min_(inclusive_min), exclusive_max_(exclusive_max) {}

  static absl::StatusOr<IndexInterval> HalfOpen(Index inclusive_min, Index exclusive_max);
  static absl::StatusOr<IndexInterval> Closed(Index inclusive_min, Index inclusive_max);
  static absl::StatusOr<IndexInterval> Sized(Index inclusive_min, Index size);

  constexpr Index inclusive_min() const { return inclusive_min_; }
  constexpr Index inclusive_max() const { return exclusive_max_ - 1; }
  constexpr Index exclusive_max() const { return exclusive_max_; }
  constexpr Index size() const { return exclusive_max_ - inclusive_min_; }
  constexpr bool empty() const { return size() == 0; }
  constexpr bool has_lower_bound() const { return inclusive_min_ != -kInfIndex; }
  constexpr bool has_upper_bound() const { return inclusive_max() != kInfIndex; }
  constexpr bool is_finite() const { return has_lower_bound() && has_upper_bound(); }

  constexpr bool Contains(Index index) const {
    return index > -kInfIndex && index < kInfIndex && index >= inclusive_min_ &&
           index < exclusive_max_;
  }
  // Every interval contains an empty one.
  constexpr bool Contains(IndexInterval other) const {
    return other.empty() ||
           (other.inclusive_min_ >= inclusive_min_ && other.exclusive_max_ <= exclusive_max_);
  }

  std::string ToString() const;

  friend constexpr bool operator==(IndexInterval, IndexInterval) = default;
  template <typename H>
  friend H AbslHashValue(H hash, IndexInterval interval) {
    return H::combine(std::move(hash), interval.inclusive_min_, interval.exclusive_max_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, IndexInterval interval) {
    sink.Append(interval.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, IndexInterval interval) {
    return out << interval.ToString();
  }

 private:
  Index inclusive_min_ = -kInfIndex;
  Index exclusive_max_ = kInfIndex + 1;
};

IndexInterval Intersect(IndexInterval a, IndexInterval b);

// The smallest interval that contains both.
IndexInterval Hull(IndexInterval a, IndexInterval b);

}  // namespace ixform
