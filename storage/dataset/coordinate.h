// The values of a coordinate, in a form that can be compared between files.

#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <variant>
#include <vector>

#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// It holds any int64 and any double.
using Real = long double;

inline constexpr Instant kNoInstant = -(Instant{1} << 120);

inline bool IsMissingKey(Real key) { return std::isnan(key); }
inline bool IsMissingKey(Instant key) { return key == kNoInstant; }
inline bool IsMissingKey(const std::string& /*key*/) { return false; }

// How far apart two values may be that were meant to be one.
struct Rounding {
  Real Around(Real key) const {
    return std::isfinite(key) ? std::min(most, std::max(least, relative * std::abs(key))) : 0;
  }

  Real relative = 0;
  Real least = 0;
  Real most = std::numeric_limits<Real>::infinity();
};

struct Coordinate {
  // Reads and decodes numbers, dates or text, in C order. Characters are joined into text.
  static absl::StatusOr<Coordinate> Read(std::string_view name, const View& view);

  Index size() const;
  std::string Format(Index position) const;

  // Converts the numbers, if both they and the `wanted` units are those of a duration.
  void CountDurationsIn(const std::string& wanted);

  std::variant<std::vector<Real>, std::vector<Instant>, std::vector<std::string>> keys;
  Rounding rounding;
  std::string units;  // Of numbers.
  Calendar calendar = Calendar::kStandard;
  bool is_longitude = false;
};

// The positions of the keys that are not missing, in the keys' order.
template <typename Key>
std::vector<Index> SortPositions(const std::vector<Key>& keys) {
  std::vector<Index> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::erase_if(positions, [&](Index i) { return IsMissingKey(keys[i]); });
  const auto is_less = [&](Index a, Index b) { return keys[a] < keys[b]; };
  if (!std::ranges::is_sorted(positions, is_less)) std::ranges::stable_sort(positions, is_less);
  return positions;
}

// From 0 up to 360.
inline Real WrapDegrees(Real degrees) { return degrees - 360 * std::floor(degrees / 360); }

// Whether a[i] and b[j] are one value, within rounding. Two that are missing are.
bool AreNear(const Coordinate& a, Index i, const Coordinate& b, Index j);

// The same, for steps along an axis, of which two may be neighbours among the float32.
bool AreOneStep(const Coordinate& a, Index i, const Coordinate& b, Index j);

// Refuses another kind of value, other units and another calendar. `owner` has `wanted`.
absl::Status CheckComparable(const Coordinate& wanted, std::string_view owner,
                             const Coordinate& other);

// The first position at which they differ, or the size of the shorter.
Index CountCommon(const Coordinate& a, const Coordinate& b);

// What to select from `other` to get `wanted`, if anything: the reverse, or a permutation.
// Otherwise the error shows where they part, as in "has 5 at index 2, not 6".
absl::StatusOr<std::optional<Term>> FindAlignment(const Coordinate& wanted,
                                                  const Coordinate& other);

// Whether two arrays of any type and one shape stand for the same values: exactly if they are
// stored alike, and otherwise within the rounding of each element.
absl::StatusOr<bool> HaveSameValues(const View& a, const View& b);

// The same for coordinates and their bounds, which each program computes with its own rounding.
absl::StatusOr<bool> HaveSameCoordinates(const View& a, const View& b);

}  // namespace ixform::internal
