#include "ixform/transform/index_interval.h"

#include <algorithm>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::InvalidArgument;
using internal::Wide;

absl::StatusOr<IndexInterval> IndexInterval::HalfOpen(Index inclusive_min, Index exclusive_max) {
  if (inclusive_min > exclusive_max) {
    return InvalidArgument("the interval [", inclusive_min, ", ", exclusive_max,
                           ") ends before it starts");
  }
  if (inclusive_min < -kInfIndex || inclusive_min >= kInfIndex || exclusive_max <= -kInfIndex + 1 ||
      exclusive_max > kInfIndex + 1) {
    return InvalidArgument("the interval [", inclusive_min, ", ", exclusive_max,
                           ") passes the index limits of ±", kMaxFiniteIndex);
  }
  return IndexInterval({}, inclusive_min, exclusive_max);
}

absl::StatusOr<IndexInterval> IndexInterval::Closed(Index inclusive_min, Index inclusive_max) {
  if (inclusive_max > kInfIndex) {
    return InvalidArgument("the bound ", inclusive_max, " passes the index limits");
  }
  return HalfOpen(inclusive_min, inclusive_max + 1);
}

absl::StatusOr<IndexInterval> IndexInterval::Sized(Index inclusive_min, Index size) {
  if (size < 0) return InvalidArgument("the size ", size, " is negative");
  if (!internal::IsFinite(inclusive_min) || Wide{inclusive_min} + size > kInfIndex) {
    return InvalidArgument(size, " indices from ", inclusive_min, " pass the index limits of ±",
                           kMaxFiniteIndex);
  }
  return HalfOpen(inclusive_min, inclusive_min + size);
}

std::string IndexInterval::ToString() const {
  return absl::StrCat(has_lower_bound() ? absl::StrCat("[", inclusive_min_) : "(-inf", ", ",
                      has_upper_bound() ? absl::StrCat(exclusive_max_) : "+inf", ")");
}

IndexInterval Intersect(IndexInterval a, IndexInterval b) {
  const Index lower = std::max(a.inclusive_min(), b.inclusive_min());
  return {{}, lower, std::max(lower, std::min(a.exclusive_max(), b.exclusive_max()))};
}

IndexInterval Hull(IndexInterval a, IndexInterval b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {{},
          std::min(a.inclusive_min(), b.inclusive_min()),
          std::max(a.exclusive_max(), b.exclusive_max())};
}

}  // namespace ixform
