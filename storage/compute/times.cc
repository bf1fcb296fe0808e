#include "ixform/storage/compute/times.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

Encoding EncodingOrNone(const View& view) { return view.info().encoding().value_or(Encoding()); }

bool IsPointInTime(const View& view) {
  return view.dtype().kind() == Kind::kDatetime || CountsFromEpoch(view);
}

bool ChoosesAnOperand(Ufunc function) {
  return function == Ufunc::kWhere || (function >= Ufunc::kMinimum && function <= Ufunc::kFmax);
}

// All but the condition of `where`.
absl::Span<const View> ValuesAmong(Ufunc function, absl::Span<const View> operands) {
  return operands.subspan(function == Ufunc::kWhere ? 1 : 0);
}

absl::StatusOr<TimeUnits> UnitsOfCounts(const View& times) {
  const Encoding encoding = EncodingOrNone(times);
  return TimeUnits::Parse(encoding.units, encoding.calendar);
}

absl::StatusOr<TimeUnits> UnitsOfDates(const DataType& datetime, const TimeUnits& counts) {
  if (!HaveSameDate(counts.calendar, Calendar::kProlepticGregorian, 0)) {
    return InvalidArgument("times in the calendar ", CalendarName(counts.calendar),
                           " are not the dates of ", datetime.name(),
                           "; use numbers in their units, or sel() with dates as text");
  }
  return TimeUnits::Of(datetime);
}

// The length of one count, for numbers whose units are "hours" or the like.
std::optional<Wide> FindDurationStep(const View& view, const View& times) {
  if (IsPointInTime(view)) return std::nullopt;
  const absl::StatusOr<TimeUnits> units =
      TimeUnits::Parse(absl::StrCat(EncodingOrNone(view).units, " since 2000-01-01"),
                       EncodingOrNone(times).calendar);
  return units.ok() ? std::optional(units->step) : std::nullopt;
}

// How to read an operand beside `times`, or none if its numbers are the same counts already. A
// duration is read as the time that lies so long after the epoch.
absl::StatusOr<std::optional<TimeUnits>> FindOtherUnits(Ufunc function, const View& operand,
                                                        const View& times) {
  const DataType& dtype = operand.dtype();
  const bool shifts = function == Ufunc::kAdd || function == Ufunc::kSubtract;
  std::optional<Wide> step = shifts ? FindDurationStep(operand, times) : std::nullopt;
  if (!IsTime(dtype) && !step) return std::nullopt;
  IXFORM_ASSIGN_OR_RETURN(TimeUnits units, UnitsOfCounts(times));
  const bool takes_dates =
      function == Ufunc::kSubtract || IsComparison(function) || ChoosesAnOperand(function);
  if (!(dtype.kind() == Kind::kDatetime ? takes_dates : shifts)) {
    return InvalidArgument("times in \"", EncodingOrNone(times).units, "\" cannot meet ",
                           dtype.name(), " in this function");
  }
  if (dtype.kind() == Kind::kDatetime) return UnitsOfDates(dtype, units);
  if (IsTime(dtype)) {
    IXFORM_ASSIGN_OR_RETURN(const TimeUnits own,
                            TimeUnits::Of({Unchecked(), Kind::kDatetime, 8, dtype.unit()}));
    step = own.step;
  } else if (step == units.step) {
    return std::nullopt;
  }
  units.step = step.value_or(units.step);
  return units;
}

bool GivesTimes(Ufunc function, absl::Span<const View> values) {
  if (function == Ufunc::kAdd) return std::ranges::count_if(values, IsPointInTime) == 1;
  if (function == Ufunc::kSubtract) return !IsPointInTime(values[1]);
  return ChoosesAnOperand(function) || function == Ufunc::kPositive ||
         (function >= Ufunc::kFloor && function <= Ufunc::kRint);
}

// `times` is among the operands.
absl::Status MatchTimes(Ufunc function, absl::Span<const View> operands, const View* times,
                        Expression& expression, std::vector<Expression::Value>& values) {
  for (const View& operand : ValuesAmong(function, operands)) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<TimeUnits> other,
                            FindOtherUnits(function, operand, *times));
    if (!other) continue;
    IXFORM_ASSIGN_OR_RETURN(const TimeUnits units, UnitsOfCounts(*times));
    // A date may lie between two counts, but a double cannot tell the finest counts apart.
    const bool stays_whole = IsInteger(times->dtype()) && units.step < kNanosPerSecond / 1000;
    const DataType dtype = stays_whole ? DataType::Of<int64_t>() : DataType::Of<double>();
    Expression::Value& theirs = values[&operand - operands.data()];
    theirs = expression.Recount(theirs, *other, units, dtype);
    // Both sides then round alike, so that equal times are equal numbers.
    Expression::Value& ours = values[times - operands.data()];
    if (!stays_whole) ours = expression.Recount(ours, units, units, dtype);
  }
  return absl::OkStatus();
}

// xarray writes NaT as the least int64, which must not turn into a date.
absl::StatusOr<Expression::Value> KeepNotATime(const Expression::Value& counts,
                                               const Expression::Value& result,
                                               Expression& expression) {
  IXFORM_ASSIGN_OR_RETURN(const Expression::Value least,
                          expression.Constant(std::numeric_limits<int64_t>::min()));
  IXFORM_ASSIGN_OR_RETURN(const Expression::Value nan,
                          expression.Constant(std::numeric_limits<double>::quiet_NaN()));
  IXFORM_ASSIGN_OR_RETURN(const Expression::Value is_missing,
                          expression.Call(Ufunc::kEqual, {counts, least}));
  return expression.Call(Ufunc::kWhere,
                         {is_missing, IsInteger(result.dtype) ? least : nan, result});
}

}  // namespace

bool CountsFromEpoch(const View& view) {
  return (IsInteger(view.dtype()) || IsReal(view.dtype())) && EncodingOrNone(view).has_epoch();
}

absl::StatusOr<Expression::Value> CallOnTimes(Ufunc function, absl::Span<const View> operands,
                                              std::vector<Expression::Value> values,
                                              Expression& expression) {
  const absl::Span<const View> candidates = ValuesAmong(function, operands);
  const View* times = std::ranges::find_if(candidates, CountsFromEpoch);
  if (times == candidates.end()) return expression.Call(function, std::move(values));
  IXFORM_RETURN_IF_ERROR(
      At(MatchTimes(function, operands, times, expression, values), NameOf(function)));
  const Expression::Value counts = values[times - operands.data()];
  IXFORM_ASSIGN_OR_RETURN(Expression::Value result, expression.Call(function, std::move(values)));
  const bool spreads_missing = function == Ufunc::kAdd || function == Ufunc::kSubtract ||
                               function == Ufunc::kMinimum || function == Ufunc::kMaximum;
  if (spreads_missing && counts.dtype == DataType::Of<int64_t>() && GivesTimes(function, operands))
    return KeepNotATime(counts, result, expression);
  return result;
}

void KeepEpoch(Ufunc function, absl::Span<const View> operands, Attributes& attributes) {
  const absl::Span<const View> values = ValuesAmong(function, operands);
  const View* times = std::ranges::find_if(values, CountsFromEpoch);
  if (times == values.end() || !GivesTimes(function, values)) return;
  const Encoding encoding = EncodingOrNone(*times);
  attributes.Set({"units", encoding.units});
  if (!encoding.calendar.empty()) attributes.Set({"calendar", encoding.calendar});
}

absl::StatusOr<Expression::Value> ToDates(const View& times, const Expression::Value& value,
                                          const DataType& datetime, Expression& expression) {
  IXFORM_ASSIGN_OR_RETURN(const TimeUnits counts, UnitsOfCounts(times));
  IXFORM_ASSIGN_OR_RETURN(const TimeUnits dates, UnitsOfDates(datetime, counts));
  return expression.Recount(value, counts, dates, datetime);
}

}  // namespace ixform::internal
