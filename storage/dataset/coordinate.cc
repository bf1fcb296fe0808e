#include "ixform/storage/dataset/coordinate.h"

#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/dataset/variables.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Grids that are computed in different orders differ by many units in a double's last place.
constexpr Real kDoubleRounding = 1e-12;

// Larger numbers, such as 1e20 and netCDF's default, tend to mark cells that were never written.
constexpr Real kLargestTypical = 1e15;

Rounding FindRounding(const std::vector<Real>& numbers, const DataType& dtype, bool is_axis) {
  if (!IsReal(dtype)) return {};
  Rounding rounding{dtype.item_size() == 8 ? kDoubleRounding
                                           : Real{std::numeric_limits<float>::epsilon()}};
  // Near zero, the error is that of the typical value from which the number was computed.
  std::vector<double> sizes;
  for (const Real number : numbers) {
    if (std::abs(number) < kLargestTypical) sizes.push_back(std::abs(static_cast<double>(number)));
  }
  if (sizes.empty()) return rounding;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  rounding.least = rounding.relative * *middle;
  for (size_t i = 1; is_axis && i < numbers.size(); ++i) {
    const Real gap = std::abs(numbers[i] - numbers[i - 1]);
    if (gap > 0) rounding.most = std::min(rounding.most, gap / 4);
  }
  return rounding;
}

std::vector<std::string> ReadTexts(const Array& values, bool joins_characters) {
  const Index width = joins_characters ? values.shape().back() : values.dtype().item_size();
  const DataType dtype = joins_characters ? DataType({}, Kind::kFixedBytes, width) : values.dtype();
  IndexSpan shape = values.shape();
  if (joins_characters) shape.remove_suffix(1);
  std::vector<std::string> texts(SaturatingProduct(shape));
  for (size_t i = 0; i < texts.size() && width > 0; ++i)
    texts[i] = TextOf(dtype, values.data() + i * width);
  return texts;
}

bool IsKeyType(const DataType& dtype) {
  return IsText(dtype) || IsReal(dtype) || IsInteger(dtype) || IsTime(dtype) ||
         dtype.kind() == Kind::kBool;
}

Coordinate InOneTurn(Coordinate longitudes) {
  for (Real& number : std::get<std::vector<Real>>(longitudes.keys))
    number = WrapDegrees(number + 1e-9L) - 1e-9L;
  longitudes.rounding.least = longitudes.rounding.relative * 360;
  return longitudes;
}

// None if a value repeats, since it is then not certain which is which.
std::optional<Term> FindPermutation(const Coordinate& wanted, const Coordinate& other) {
  const auto sort = [](const auto& keys) { return SortPositions(keys); };
  const std::vector<Index> ours = std::visit(sort, wanted.keys);
  const std::vector<Index> theirs = std::visit(sort, other.keys);
  if (std::ssize(ours) != wanted.size() || ours.size() != theirs.size()) return std::nullopt;
  std::vector<Index> positions(ours.size());
  for (size_t i = 0; i < ours.size(); ++i) {
    if (!AreNear(wanted, ours[i], other, theirs[i])) return std::nullopt;
    if (i > 0 && AreNear(wanted, ours[i], wanted, ours[i - 1])) return std::nullopt;
    positions[ours[i]] = theirs[i];
  }
  return TermOfPositions(positions);
}

enum class Tolerance : std::uint8_t { kNone, kOfEachElement, kOfCoordinates };

absl::StatusOr<bool> HaveSameKeys(const View& a, const View& b, Tolerance tolerance) {
  if (!IsKeyType(a.dtype()) || !IsKeyType(b.dtype())) return false;
  IXFORM_ASSIGN_OR_RETURN(Coordinate ours, Coordinate::Read("", a));
  IXFORM_ASSIGN_OR_RETURN(Coordinate theirs, Coordinate::Read("", b));
  theirs.CountDurationsIn(ours.units);
  for (Coordinate* each : {&ours, &theirs}) {
    if (tolerance == Tolerance::kNone) each->rounding = {};
    if (tolerance == Tolerance::kOfEachElement && !FindTimeUnits(a)) each->rounding.least = 0;
  }
  return ours.size() == theirs.size() && CountCommon(ours, theirs) == ours.size();
}

bool AreStoredAlike(const View& a, const View& b) {
  return a.dtype() == b.dtype() && !a.dtype().is_variable_length() &&
         FindOtherPacking(a.info(), b.info()).empty() && FindTimeUnits(a) == FindTimeUnits(b) &&
         FindDurationUnits(UnitsText(a)) == FindDurationUnits(UnitsText(b));
}

absl::StatusOr<bool> AreSameWithin(const View& a, const View& b, Tolerance tolerance) {
  if (a.shape() != b.shape())
    return IsCharacters(a) && IsCharacters(b) ? HaveSameKeys(a, b, tolerance) : false;
  const bool are_stored_alike = AreStoredAlike(a, b);
  // Keys take several times the memory of the elements.
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(a, {.memory = Index{16} << 20}));
  while (const std::optional<Block> block = blocks.Next()) {
    IXFORM_ASSIGN_OR_RETURN(const View ours, a.Select(block->selection()));
    IXFORM_ASSIGN_OR_RETURN(const View theirs, b.Select(block->selection()));
    if (are_stored_alike) {
      IXFORM_ASSIGN_OR_RETURN(const std::vector<Array> both, ReadBatch({ours, theirs}));
      const Index bytes = both[0].num_elements() * a.dtype().item_size();
      if (std::memcmp(both[0].data(), both[1].data(), bytes) == 0) continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const bool are_same, HaveSameKeys(ours, theirs, tolerance));
    if (!are_same) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Coordinate> Coordinate::Read(std::string_view name, const View& stored) {
  if (!IsKeyType(stored.dtype()))
    return InvalidArgument("\"", name, "\" holds ", stored.dtype().name(), ", which has no order");
  IXFORM_ASSIGN_OR_RETURN(const View view, DecodeVariable(stored));
  IXFORM_ASSIGN_OR_RETURN(const Array values, view.Read());
  const DataType& dtype = view.dtype();
  const auto element = [&](size_t i) { return values.data() + i * dtype.item_size(); };
  Coordinate coordinate;
  if (IsText(dtype)) {
    coordinate.keys =
        ReadTexts(values, IsCharacters(view) && FindAxis(view, name) != view.rank() - 1);
  } else if (const std::optional<TimeUnits> units = FindTimeUnits(view)) {
    IXFORM_ASSIGN_OR_RETURN(Encoding encoding, view.info().encoding());
    std::vector<Json> missing = std::move(encoding.also_missing);
    if (!encoding.fill_is_unasked) missing.push_back(encoding.fill);
    missing.emplace_back(std::numeric_limits<int64_t>::min());
    auto& instants = coordinate.keys.emplace<std::vector<Instant>>(values.num_elements());
    for (size_t i = 0; i < instants.size(); ++i) {
      const bool is_missing = dtype == DataType::Of<int64_t>() &&
                              std::ranges::count(missing, Json(Load<int64_t>(element(i)))) > 0;
      instants[i] = is_missing ? kNoInstant : units->Load(dtype, element(i)).value_or(kNoInstant);
    }
    coordinate.calendar = units->calendar;
    coordinate.rounding.least = IsReal(dtype) ? 999 : 0;
  } else {
    auto& numbers = coordinate.keys.emplace<std::vector<Real>>(values.num_elements());
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = IsReal(dtype) ? Real{LoadReal(dtype, element(i))}
                                 : static_cast<Real>(LoadInteger(dtype, element(i)));
    }
    coordinate.rounding = FindRounding(numbers, dtype, view.rank() == 1);
    coordinate.units = UnitsText(view);
    coordinate.is_longitude = IsLongitude(name, view);
  }
  return coordinate;
}

Index Coordinate::size() const {
  return std::visit([](const auto& all) { return std::ssize(all); }, keys);
}

std::string Coordinate::Format(Index position) const {
  if (const auto* texts = std::get_if<std::vector<std::string>>(&keys))
    return absl::StrCat("\"", (*texts)[position], "\"");
  if (const auto* instants = std::get_if<std::vector<Instant>>(&keys)) {
    const Instant instant = (*instants)[position];
    return IsMissingKey(instant) ? "NaT" : FormatInstant(instant, calendar);
  }
  const int digits = rounding.relative == 0 ? 20 : rounding.relative > kDoubleRounding ? 7 : 14;
  return absl::StrFormat("%.*g", digits, std::get<std::vector<Real>>(keys)[position]);
}

void Coordinate::CountDurationsIn(const std::string& wanted) {
  if (units == wanted) return;
  const std::optional<TimeUnits> from = FindDurationUnits(units);
  const std::optional<TimeUnits> to = FindDurationUnits(wanted);
  if (!from || !to) return;
  const auto convert = [&](Real& number) {
    number = number * static_cast<Real>(from->step) / static_cast<Real>(to->step);
  };
  std::ranges::for_each(std::get<std::vector<Real>>(keys), convert);
  convert(rounding.least);
  convert(rounding.most);
  units = wanted;
}

bool AreNear(const Coordinate& a, Index i, const Coordinate& b, Index j) {
  if (a.keys.index() != b.keys.index()) return false;
  if (const auto* numbers = std::get_if<std::vector<Real>>(&a.keys)) {
    const Real ours = (*numbers)[i];
    const Real theirs = std::get<std::vector<Real>>(b.keys)[j];
    return ours == theirs || (std::isnan(ours) && std::isnan(theirs)) ||
           std::abs(ours - theirs) <= std::max(a.rounding.Around(ours), b.rounding.Around(theirs));
  }
  if (const auto* instants = std::get_if<std::vector<Instant>>(&a.keys)) {
    const Instant ours = (*instants)[i];
    const auto apart = static_cast<Real>(ours - std::get<std::vector<Instant>>(b.keys)[j]);
    return std::abs(apart) <= std::max(a.rounding.least, b.rounding.least) &&
           (IsMissingKey(ours) || HaveSameDate(a.calendar, b.calendar, ours));
  }
  using Texts = std::vector<std::string>;
  return std::get<Texts>(a.keys)[i] == std::get<Texts>(b.keys)[j];
}

bool AreOneStep(const Coordinate& a, Index i, const Coordinate& b, Index j) {
  if (std::max(a.rounding.relative, b.rounding.relative) <= kDoubleRounding)
    return AreNear(a, i, b, j);
  using Reals = std::vector<Real>;
  return std::get<Reals>(a.keys)[i] == std::get<Reals>(b.keys)[j];
}

absl::Status CheckComparable(const Coordinate& wanted, std::string_view owner,
                             const Coordinate& other) {
  constexpr std::array kKinds{"numbers", "dates", "text"};
  if (other.keys.index() != wanted.keys.index())
    return InvalidArgument("it holds ", kKinds[other.keys.index()], ", not ",
                           kKinds[wanted.keys.index()], " as in ", owner);
  if (!wanted.units.empty() && !other.units.empty() && !AreSameUnits(wanted.units, other.units))
    return InvalidArgument("it ", UnitsDifference(other.units, wanted.units), " as in ", owner);
  const auto* instants = std::get_if<std::vector<Instant>>(&other.keys);
  const auto has_same_date = [&](Instant instant) {
    return IsMissingKey(instant) || HaveSameDate(wanted.calendar, other.calendar, instant);
  };
  if (instants == nullptr || std::ranges::all_of(*instants, has_same_date)) return absl::OkStatus();
  return InvalidArgument("it has the calendar ", CalendarName(other.calendar), ", not ",
                         CalendarName(wanted.calendar), " as in ", owner);
}

Index CountCommon(const Coordinate& a, const Coordinate& b) {
  const Index size = std::min(a.size(), b.size());
  Index count = 0;
  while (count < size && AreNear(a, count, b, count)) ++count;
  return count;
}

absl::StatusOr<std::optional<Term>> FindAlignment(const Coordinate& wanted,
                                                  const Coordinate& other) {
  if (other.size() != wanted.size())
    return InvalidArgument("has ", other.size(), " values, not ", wanted.size());
  const Index common = CountCommon(wanted, other);
  if (common == wanted.size()) return std::nullopt;
  std::optional<Term> permutation = FindPermutation(wanted, other);
  if (!permutation && wanted.is_longitude && other.is_longitude)
    permutation = FindPermutation(InOneTurn(wanted), InOneTurn(other));
  if (permutation) return permutation;
  return InvalidArgument("has ", other.Format(common), " at index ", common, ", not ",
                         wanted.Format(common));
}

absl::StatusOr<bool> HaveSameValues(const View& a, const View& b) {
  return AreSameWithin(a, b, AreStoredAlike(a, b) ? Tolerance::kNone : Tolerance::kOfEachElement);
}

absl::StatusOr<bool> HaveSameCoordinates(const View& a, const View& b) {
  return AreSameWithin(a, b, Tolerance::kOfCoordinates);
}

}  // namespace ixform::internal
