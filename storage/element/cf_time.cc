#include "ixform/storage/element/cf_time.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr int64_t kNanosPerMinute = 60 * kNanosPerSecond;
constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();
constexpr Wide kFarthestInstant = Wide{kMostYears} * 300 * kNanosPerDay;

struct NamedStep {
  int64_t nanos;
  std::string_view in_numpy;
  std::array<std::string_view, 4> names;  // Each may also end in "s".
};

constexpr std::array<NamedStep, 8> kNamedSteps{{
    {7 * kNanosPerDay, "W", {"week"}},
    {kNanosPerDay, "D", {"day", "d"}},
    {kNanosPerHour, "h", {"hour", "hr", "h"}},
    {kNanosPerMinute, "m", {"minute", "min"}},
    {kNanosPerSecond, "s", {"second", "sec", "s"}},
    {1'000'000, "ms", {"millisecond", "millisec", "msec", "ms"}},
    {1'000, "us", {"microsecond", "microsec", "usec", "us"}},
    {1, "ns", {"nanosecond", "nanosec", "nsec", "ns"}},
}};

std::optional<int64_t> FindStep(std::string_view word, Calendar calendar) {
  const auto is = [&](std::string_view name) {
    return !name.empty() && (word == name || absl::StripSuffix(word, "s") == name);
  };
  for (const NamedStep& step : kNamedSteps) {
    if (std::ranges::any_of(step.names, is)) return step.nanos;
  }
  if (calendar == Calendar::k360Day && is("month")) return 30 * kNanosPerDay;
  if (calendar == Calendar::kNoLeap && is("common_year")) return 365 * kNanosPerDay;
  return std::nullopt;
}

// Takes up to `most` digits off the front.
std::optional<int64_t> TakeDigits(std::string_view& text, size_t most) {
  size_t count = 0;
  int64_t number = 0;
  for (; count < std::min(most, text.size()) && absl::ascii_isdigit(text[count]); ++count)
    number = number * 10 + (text[count] - '0');
  text.remove_prefix(count);
  return count == 0 ? std::nullopt : std::optional(number);
}

std::optional<Wide> StepOfType(const DataType& dtype) {
  std::string_view unit = dtype.unit();
  const int64_t count = TakeDigits(unit, 10).value_or(1);
  const auto* const step = std::ranges::find(kNamedSteps, unit, &NamedStep::in_numpy);
  if (step == kNamedSteps.end() || count == 0) return std::nullopt;
  return Wide{count} * step->nanos;
}

// Takes a separator and the number after it, or nothing.
std::optional<int64_t> TakeField(std::string_view& text, std::string_view separators, size_t most) {
  const size_t start = text.find_first_not_of(separators);
  if (start == 0 || start == std::string_view::npos || !absl::ascii_isdigit(text[start]))
    return std::nullopt;
  text.remove_prefix(start);
  return TakeDigits(text, most);
}

// From the start of the day. The period is as long as the last field's unit.
std::optional<Period> TakeTimeOfDay(std::string_view& text) {
  const std::optional<int64_t> hour = TakeField(text, " Tt_", 2);
  if (!hour) return Period{0, kNanosPerDay};
  int64_t start = *hour * kNanosPerHour;
  int64_t length = kNanosPerHour;
  while (length > kNanosPerSecond) {
    const std::optional<int64_t> field = TakeField(text, ":", 2);
    if (!field) break;
    if (*field > 59) return std::nullopt;
    length /= 60;
    start += *field * length;
  }
  if (length == kNanosPerSecond && absl::ConsumePrefix(&text, ".")) {
    while (const std::optional<int64_t> digit = TakeDigits(text, 1)) {
      if (length == 1) continue;
      length /= 10;
      start += *digit * length;
    }
  }
  if (start > kNanosPerDay) return std::nullopt;
  return Period{start, start + length};
}

// How far the zone, which is all of the text, is ahead of UTC.
std::optional<int64_t> ParseZone(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  for (const std::string_view name : {"Z", "UTC", "GMT"}) {
    if (absl::StartsWithIgnoreCase(text, name)) text.remove_prefix(name.size());
  }
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return 0;
  const bool is_behind = absl::ConsumePrefix(&text, "-");
  if (!is_behind) absl::ConsumePrefix(&text, "+");
  const std::optional<int64_t> hours = TakeDigits(text, text.size() == 3 ? 1 : 2);
  absl::ConsumePrefix(&text, ":");
  const int64_t minutes = TakeDigits(text, 2).value_or(0);
  if (!hours || *hours > 23 || minutes > 59 || !text.empty()) return std::nullopt;
  return (*hours * kNanosPerHour + minutes * kNanosPerMinute) * (is_behind ? -1 : 1);
}

Wide RoundToMultiple(Wide value, Wide unit) {
  const Wide half = value < 0 ? -unit / 2 : unit / 2;
  return (value + half) / unit * unit;
}

bool IsMissingTime(const DataType& dtype, const std::byte* element) {
  if (IsReal(dtype)) return std::isnan(LoadReal(dtype, element));
  // xarray writes NaT into int64 counts too.
  return LoadInteger(dtype, element) == kNotATime;
}

absl::Status ConvertTime(const DataType& from_type, const std::byte* from,
                         const TimeUnits& from_units, const DataType& to_type, std::byte* to,
                         const TimeUnits& to_units) {
  if (IsMissingTime(from_type, from)) {
    if (IsReal(to_type)) StoreReal(to_type, std::nan(""), to);
    if (IsReal(to_type) || StoreInteger(to_type, kNotATime, to)) return absl::OkStatus();
    return InvalidArgument(to_type.name(), " cannot hold a missing time");
  }
  const std::optional<Instant> instant = from_units.Load(from_type, from);
  if (!instant) return InvalidArgument(LoadReal(from_type, from), " is not a time");
  if (!HaveSameDate(from_units.calendar, to_units.calendar, *instant)) {
    return InvalidArgument("times in the calendar ", CalendarName(from_units.calendar),
                           " are other dates in the calendar ", CalendarName(to_units.calendar));
  }
  if (to_units.Store(*instant, to_type, to)) return absl::OkStatus();
  return InvalidArgument(to_type.name(), " cannot hold ",
                         FormatInstant(*instant, from_units.calendar), " as ", to_units.ToText());
}

}  // namespace

int64_t DayNumberOf(Instant instant) {
  return static_cast<int64_t>(instant / kNanosPerDay - (instant % kNanosPerDay < 0 ? 1 : 0));
}

absl::StatusOr<Period> ParsePeriod(std::string_view text, Calendar calendar) {
  const auto malformed = [&] {
    return InvalidArgument("\"", text, "\" is not a date such as 2021-01 or 2021-01-31T06:00");
  };
  std::string_view rest = absl::StripAsciiWhitespace(text);
  const bool is_negative = absl::ConsumePrefix(&rest, "-");
  const bool is_compact = std::min(rest.find_first_not_of("0123456789"), rest.size()) == 8;
  const std::optional<int64_t> year = TakeDigits(rest, is_compact ? 4 : 7);
  if (!year) return malformed();
  const std::optional<int64_t> month = is_compact ? TakeDigits(rest, 2) : TakeField(rest, "-/", 2);
  const std::optional<int64_t> day = is_compact ? TakeDigits(rest, 2) : TakeField(rest, "-/", 2);
  const std::optional<Period> time = day ? TakeTimeOfDay(rest) : Period{0, 0};
  const std::optional<int64_t> zone = ParseZone(rest);
  if (!time || !zone) return malformed();

  const Date date{is_negative ? -*year : *year, static_cast<int>(month.value_or(1)),
                  static_cast<int>(day.value_or(1))};
  const std::optional<int64_t> first = DayNumber(calendar, date);
  if (!first) return InvalidArgument("the calendar ", CalendarName(calendar), " has no ", text);
  const Instant start = Wide{*first} * kNanosPerDay - *zone;
  if (day) return Period{start + time->inclusive_min, start + time->exclusive_max};
  const Date next = NextMonth(calendar, {date.year, month ? date.month : 12, 1});
  return Period{start, Wide{DayNumber(calendar, next).value_or(*first)} * kNanosPerDay - *zone};
}

std::string FormatInstant(Instant instant, Calendar calendar) {
  const int64_t day = DayNumberOf(instant);
  const Date date = DateOf(calendar, day);
  const auto nanos = static_cast<int64_t>(instant - Wide{day} * kNanosPerDay);
  std::string text = absl::StrFormat(
      "%s%04d-%02d-%02dT%02d:%02d:%02d", date.year < 0 ? "-" : "", std::abs(date.year), date.month,
      date.day, nanos / kNanosPerHour, nanos / kNanosPerMinute % 60, nanos / kNanosPerSecond % 60);
  if (nanos % kNanosPerSecond == 0) return text;
  absl::StrAppendFormat(&text, ".%09d", nanos % kNanosPerSecond);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  return text;
}

bool TimeUnits::AreIn(std::string_view units) {
  return absl::StrContains(absl::AsciiStrToLower(units), " since ");
}

absl::StatusOr<TimeUnits> TimeUnits::Parse(std::string_view units, std::string_view calendar_name) {
  if (!AreIn(units)) return InvalidArgument("the units \"", units, "\" are not those of a time");
  IXFORM_ASSIGN_OR_RETURN(const Calendar calendar, ParseCalendar(calendar_name));
  const std::string lower = absl::AsciiStrToLower(units);
  const size_t since = lower.find(" since ");
  const std::optional<int64_t> step =
      FindStep(absl::StripAsciiWhitespace(std::string_view(lower).substr(0, since)), calendar);
  if (!step) {
    return InvalidArgument("the units \"", units, "\" have no fixed length in the calendar ",
                           CalendarName(calendar));
  }
  IXFORM_ASSIGN_OR_RETURN(const Period epoch, At(ParsePeriod(units.substr(since + 7), calendar),
                                                 "the units \"", units, "\""));
  return TimeUnits{calendar, *step, epoch.inclusive_min};
}

absl::StatusOr<TimeUnits> TimeUnits::Of(const DataType& datetime) {
  const std::optional<Wide> step = StepOfType(datetime);
  if (datetime.kind() != Kind::kDatetime || !step)
    return InvalidArgument(datetime.name(), " does not count nanoseconds to weeks");
  return TimeUnits{Calendar::kProlepticGregorian, *step, 0};
}

std::string TimeUnits::ToText() const {
  std::string unit = absl::StrCat(static_cast<double>(step) / kNanosPerSecond, " second");
  if (step == Wide{30} * kNanosPerDay) unit = "month";
  if (step == Wide{365} * kNanosPerDay) unit = "common_year";
  for (const NamedStep& named : kNamedSteps) {
    if (named.nanos == step) unit = named.names[0];
  }
  std::string date = FormatInstant(epoch, calendar);
  std::ranges::replace(date, 'T', ' ');
  return absl::StrCat(unit, "s since ", date);
}

std::optional<Instant> TimeUnits::Load(const DataType& dtype, const std::byte* from) const {
  if (IsMissingTime(dtype, from)) return std::nullopt;
  const double count = LoadReal(dtype, from);
  const double nanos = std::abs(count) * static_cast<double>(step);
  if (nanos > static_cast<double>(kFarthestInstant)) return std::nullopt;
  if (!IsReal(dtype)) return epoch + LoadInteger(dtype, from) * step;
  const double whole = std::trunc(count);
  const Wide exact = static_cast<Wide>(whole) * step +
                     static_cast<Wide>(std::round((count - whole) * static_cast<double>(step)));
  if (count == whole) return epoch + exact;
  // An hour is no exact fraction of a day, and 00:59:59.9999998 would fall into the wrong one.
  const auto rounding = static_cast<Wide>(nanos * std::numeric_limits<double>::epsilon());
  for (const Wide unit : {Wide{kNanosPerSecond}, Wide{1'000'000}, Wide{1'000}}) {
    const Wide round = RoundToMultiple(exact, unit);
    if (round - exact <= rounding && exact - round <= rounding) return epoch + round;
  }
  return epoch + exact;
}

bool TimeUnits::Store(Instant instant, const DataType& dtype, std::byte* to) const {
  const Wide whole = (instant - epoch) / step;
  const Wide rest = (instant - epoch) % step;
  if (!IsReal(dtype)) return rest == 0 && whole != kNotATime && StoreInteger(dtype, whole, to);
  StoreReal(dtype,
            static_cast<double>(whole) + static_cast<double>(rest) / static_cast<double>(step), to);
  const std::optional<Instant> held = Load(dtype, to);
  return held && *held - instant < 1'000 && instant - *held < 1'000;
}

std::optional<Wide> FindDurationStep(const DataType& dtype, std::string_view units) {
  if (dtype.kind() == Kind::kTimedelta) return StepOfType(dtype);
  if (!IsInteger(dtype) && !IsReal(dtype)) return std::nullopt;
  return FindStep(absl::StripAsciiWhitespace(units), Calendar::kStandard);
}

bool HaveSameDate(Calendar a, Calendar b, Instant instant) {
  const auto is_gregorian = [](Calendar calendar) {
    return calendar == Calendar::kStandard || calendar == Calendar::kProlepticGregorian;
  };
  return a == b ||
         (is_gregorian(a) && is_gregorian(b) && DayNumberOf(instant) >= kFirstGregorianDay);
}

absl::Status ConvertTimes(const ConstArrayRef& from, const TimeUnits& from_units,
                          const ArrayRef& to, const TimeUnits& to_units) {
  for (const DataType* dtype : {&from.dtype, &to.dtype}) {
    if (!IsInteger(*dtype) && !IsReal(*dtype) && dtype->kind() != Kind::kDatetime)
      return InvalidArgument(dtype->name(), " cannot hold times");
  }
  if (from.shape != to.shape) return InvalidArgument("the arrays of times differ in shape");
  Index count = 1;
  for (const Index size : from.shape) count *= size;
  for (Index i = 0; i < count; ++i) {
    const std::byte* source = from.data;
    std::byte* target = to.data;
    Index rest = i;
    for (size_t d = from.shape.size(); d-- > 0; rest /= from.shape[d]) {
      source += rest % from.shape[d] * from.byte_strides[d];
      target += rest % from.shape[d] * to.byte_strides[d];
    }
    IXFORM_RETURN_IF_ERROR(ConvertTime(from.dtype, source, from_units, to.dtype, target, to_units));
  }
  return absl::OkStatus();
}

}  // namespace ixform::internal
