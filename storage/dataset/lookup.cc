#include "ixform/storage/dataset/lookup.h"

#include <functional>
#include <type_traits>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset/variables.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Positions = std::vector<Index>;

std::string SpellValue(const CoordinateValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return absl::StrCat("\"", *text, "\"");
  if (const auto* whole = std::get_if<int64_t>(&value)) return absl::StrCat(*whole);
  return Json(std::get<double>(value)).dump();
}

// The keys that a value stands for, both ends included, and the key that it names.
template <typename Key>
struct Meaning {
  Key low;
  Key high;
  Key key;
};

template <typename Key>
absl::StatusOr<Meaning<Key>> Interpret(const Coordinate& coordinate, const CoordinateValue& value) {
  const auto* text = std::get_if<std::string>(&value);
  if constexpr (std::is_same_v<Key, Real>) {
    if (text != nullptr) return InvalidArgument("it holds numbers, not ", SpellValue(value));
    const auto* whole = std::get_if<int64_t>(&value);
    const Real key = whole != nullptr ? static_cast<Real>(*whole) : std::get<double>(value);
    if (std::isnan(key)) return InvalidArgument("NaN cannot be looked up");
    const Real margin = coordinate.rounding.Around(key);
    return Meaning<Key>{key - margin, key + margin, key};
  } else if constexpr (std::is_same_v<Key, Instant>) {
    if (text == nullptr) {
      return InvalidArgument("it holds dates, so give text such as \"2021-01\", not ",
                             SpellValue(value));
    }
    IXFORM_ASSIGN_OR_RETURN(const Period period, ParsePeriod(*text, coordinate.calendar));
    return Meaning<Key>{period.inclusive_min, period.exclusive_max - 1, period.inclusive_min};
  } else {
    if (text == nullptr) return InvalidArgument("it holds text, not ", SpellValue(value));
    return Meaning<Key>{*text, *text, *text};
  }
}

// As in pandas, a date is a range if it is longer than the finest field that the times use.
bool IsRangeOfTimes(const std::vector<Instant>& keys, const Meaning<Instant>& meaning) {
  const Instant length = meaning.high - meaning.low + 1;
  return length > kNanosPerDay || std::ranges::any_of(keys, [&](Instant key) {
           return !IsMissingKey(key) && key % length != 0;
         });
}

// The middle of what an axis of longitudes leaves out. None if it goes round: if its widest gap is
// much like another.
std::optional<Real> FindFarSide(std::vector<Real> degrees) {
  std::erase_if(degrees, [](Real each) { return !std::isfinite(each); });
  if (degrees.empty()) return std::nullopt;
  for (Real& each : degrees) each = WrapDegrees(each);
  std::ranges::sort(degrees);
  degrees.push_back(degrees.front() + 360);
  Real widest = 0;
  Real second = 0;
  Real middle = 0;
  for (size_t i = 1; i < degrees.size(); ++i) {
    const Real gap = degrees[i] - degrees[i - 1];
    second = std::max(second, std::min(gap, widest));
    if (gap <= widest) continue;
    widest = gap;
    middle = degrees[i] - gap / 2;
  }
  return widest > 1.5 * second ? std::optional(middle) : std::nullopt;
}

// Whether a range of longitudes from a greater to a lesser goes eastwards, across the seam. On a
// regional axis it takes the way that keeps off the far side of the globe.
bool CrossesSeam(const std::vector<Real>& axis, Real from, Real to) {
  if (from - to >= 360) return false;
  const std::optional<Real> far_side = FindFarSide(axis);
  return !far_side || WrapDegrees(*far_side - from) > WrapDegrees(to - from);
}

template <typename Key>
class Finder {
 public:
  Finder(const Coordinate& coordinate, const std::vector<Key>& keys)
      : coordinate_(coordinate), keys_(keys), sorted_(SortPositions(keys)) {}

  absl::StatusOr<Term> Find(const CoordinateValue& value, Match match) const {
    IXFORM_ASSIGN_OR_RETURN(const Positions found, FindPositions(value, match));
    bool keeps_dimension = found.size() > 1;
    if constexpr (std::is_same_v<Key, Instant>) {
      IXFORM_ASSIGN_OR_RETURN(const Meaning<Key> meaning, Interpret<Key>(coordinate_, value));
      keeps_dimension |= match == Match::kExact && IsRangeOfTimes(keys_, meaning);
    }
    return keeps_dimension ? TermOfPositions(found) : Term(found[0]);
  }

  absl::StatusOr<Term> Find(const OneOf& list, Match match) const {
    Positions all;
    for (const CoordinateValue& value : list.values) {
      IXFORM_ASSIGN_OR_RETURN(const Positions found, FindPositions(value, match));
      all.insert(all.end(), found.begin(), found.end());
    }
    return TermOfPositions(all);
  }

  absl::StatusOr<Term> Find(const Between& range, Match /*match*/) const {
    if (range.step < 1) return InvalidArgument("the step is ", range.step, ", not positive");
    IXFORM_ASSIGN_OR_RETURN(const Positions found, FindRange(range));
    Positions stepped;
    for (size_t i = 0; i < found.size(); i += range.step) stepped.push_back(found[i]);
    return TermOfPositions(stepped);
  }

 private:
  const Key& least() const { return keys_[sorted_.front()]; }
  const Key& greatest() const { return keys_[sorted_.back()]; }
  bool IsDescending() const { return sorted_.size() > 1 && IsInOrder(std::greater()); }
  bool IsInOrder(auto order) const { return std::ranges::is_sorted(sorted_, order); }

  Positions::const_iterator LowerBound(const Key& key) const {
    return std::ranges::partition_point(sorted_, [&](Index i) { return keys_[i] < key; });
  }

  // In the axis's order.
  Positions Within(const Key& low, const Key& high) const {
    Positions found;
    for (auto at = LowerBound(low); at != sorted_.end() && keys_[*at] <= high; ++at)
      found.push_back(*at);
    std::ranges::sort(found);
    return found;
  }

  // Of two that are equally near, the greater, as in pandas.
  Index Nearest(Key key) const
    requires(!std::is_same_v<Key, std::string>)
  {
    if constexpr (std::is_same_v<Key, Real>) {
      if (coordinate_.is_longitude && std::isfinite(key) && (key < least() || key > greatest())) {
        key = least() + WrapDegrees(key - least());
        if (key - greatest() >= least() + 360 - key) return sorted_.front();
      }
    }
    const auto above = LowerBound(key);
    if (above == sorted_.end()) return sorted_.back();
    const bool is_above = above == sorted_.begin() || keys_[*above] - key <= key - keys_[above[-1]];
    return is_above ? *above : above[-1];
  }

  // At least one.
  absl::StatusOr<Positions> FindPositions(const CoordinateValue& value, Match match) const {
    IXFORM_ASSIGN_OR_RETURN(const Meaning<Key> meaning, Interpret<Key>(coordinate_, value));
    if (sorted_.empty()) return OutOfRange("it is empty, so it has no ", SpellValue(value));
    std::string hint;
    if constexpr (!std::is_same_v<Key, std::string>) {
      const Index nearest = Nearest(meaning.key);
      if (match == Match::kNearest) return Positions{nearest};
      if constexpr (std::is_same_v<Key, Real>) {
        const Real turns = std::round((keys_[nearest] - meaning.key) / 360);
        const Real apart = std::abs(keys_[nearest] - meaning.key - 360 * turns);
        if (coordinate_.is_longitude && turns != 0 && apart <= coordinate_.rounding.Around(360))
          return Positions{nearest};
      }
      hint = absl::StrCat("; the nearest is ", coordinate_.Format(nearest));
    }
    Positions found = Within(meaning.low, meaning.high);
    if (found.empty()) return OutOfRange("it has no ", SpellValue(value), hint);
    return found;
  }

  // Eastwards from `from` to `to`, and turned round if the axis runs westwards.
  Positions AroundTheGlobe(Real from, Real to) const {
    const Real width = to >= from ? to - from : WrapDegrees(to - from);
    const auto offset = [&](Index i) { return WrapDegrees(keys_[i] - from); };
    Positions found = sorted_;
    std::erase_if(found, [&](Index i) { return offset(i) > width; });
    std::ranges::stable_sort(found, {}, offset);
    if (IsDescending()) std::ranges::reverse(found);
    return found;
  }

  absl::StatusOr<Positions> FindRange(const Between& range) const {
    std::optional<Meaning<Key>> from;
    std::optional<Meaning<Key>> to;
    if (range.from) {
      IXFORM_ASSIGN_OR_RETURN(from, Interpret<Key>(coordinate_, *range.from));
    }
    if (range.to) {
      IXFORM_ASSIGN_OR_RETURN(to, Interpret<Key>(coordinate_, *range.to));
    }
    if (sorted_.empty()) return Positions();
    if constexpr (std::is_same_v<Key, std::string>) {
      if (!IsInOrder(std::less()) && !IsDescending()) return FindStretch(range);
    }
    const bool wraps = coordinate_.is_longitude && from && to;
    const bool is_reversed = from && to && to->high < from->low;
    if constexpr (std::is_same_v<Key, Real>) {
      if (wraps && is_reversed && CrossesSeam(keys_, from->key, to->key))
        return AroundTheGlobe(from->low, to->high);
    }
    if (is_reversed) std::swap(from, to);
    if constexpr (std::is_same_v<Key, Real>) {
      // A range that lies inside the axis, or holds all of it, keeps the axis's order.
      if (wraps && std::isfinite(to->key - from->key) &&
          ((from->high < least() && to->high < greatest()) ||
           (from->low > least() && to->low > greatest()))) {
        return AroundTheGlobe(from->low, to->high);
      }
    }
    return Within(from ? from->low : least(), to ? to->high : greatest());
  }

  // Names in no order have no "between" but that of their positions.
  absl::StatusOr<Positions> FindStretch(const Between& range) const {
    Positions ends = {0, std::ssize(keys_) - 1};
    if (range.from) {
      IXFORM_ASSIGN_OR_RETURN(const Positions found, FindPositions(*range.from, Match::kExact));
      ends[0] = found.front();
    }
    if (range.to) {
      IXFORM_ASSIGN_OR_RETURN(const Positions found, FindPositions(*range.to, Match::kExact));
      ends[1] = found.back();
    }
    Positions stretch(std::abs(ends[1] - ends[0]) + 1);
    std::iota(stretch.begin(), stretch.end(), std::min(ends[0], ends[1]));
    return stretch;
  }

  const Coordinate& coordinate_;
  const std::vector<Key>& keys_;
  const Positions sorted_;
};

}  // namespace

absl::StatusOr<Term> LookUp(const Coordinate& coordinate, const CoordinateTerm& term, Match match) {
  const auto find = [&](const auto& keys, const auto& wanted) {
    return Finder(coordinate, keys).Find(wanted, match);
  };
  return std::visit(find, coordinate.keys, term.wanted);
}

}  // namespace ixform::internal
