#include "ixform/storage/element/calendar.h"

#include <array>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The first name of each is the usual one.
constexpr std::array<std::pair<std::string_view, Calendar>, 10> kCalendarNames{{
    {"standard", Calendar::kStandard},
    {"proleptic_gregorian", Calendar::kProlepticGregorian},
    {"julian", Calendar::kJulian},
    {"noleap", Calendar::kNoLeap},
    {"all_leap", Calendar::kAllLeap},
    {"360_day", Calendar::k360Day},
    {"gregorian", Calendar::kStandard},
    {"365_day", Calendar::kNoLeap},
    {"no_leap", Calendar::kNoLeap},
    {"366_day", Calendar::kAllLeap},
}};

constexpr Date kLastJulianDate{1582, 10, 4};
constexpr Date kFirstGregorianDate{1582, 10, 15};

// The next three take a calendar other than the standard one, and count a year 0.

int64_t FirstDayOfYear(Calendar calendar, int64_t year) {
  const auto leap_years = [&](int64_t period) { return FloorDiv(year + period - 1, period); };
  switch (calendar) {
    case Calendar::kNoLeap:
      return (year - 1970) * 365;
    case Calendar::kAllLeap:
      return (year - 1970) * 366;
    case Calendar::k360Day:
      return (year - 1970) * 360;
    case Calendar::kJulian:
      return year * 365 + leap_years(4) - 719'530;
    default:
      return year * 365 + leap_years(4) - leap_years(100) + leap_years(400) - 719'528;
  }
}

int DaysInMonth(Calendar calendar, int64_t year, int month) {
  constexpr std::array<int, 12> kDays{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (calendar == Calendar::k360Day) return 30;
  if (month != 2) return kDays[month - 1];
  return FirstDayOfYear(calendar, year + 1) - FirstDayOfYear(calendar, year) == 366 ? 29 : 28;
}

int64_t YearOfDay(Calendar calendar, int64_t day_number) {
  const int64_t days_in_400_years = FirstDayOfYear(calendar, 400) - FirstDayOfYear(calendar, 0);
  int64_t year = 1970 + FloorDiv(day_number * 400, days_in_400_years);
  while (FirstDayOfYear(calendar, year) > day_number) --year;
  while (FirstDayOfYear(calendar, year + 1) <= day_number) ++year;
  return year;
}

}  // namespace

absl::StatusOr<Calendar> ParseCalendar(std::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  if (name.empty()) return Calendar::kStandard;
  for (const auto& [known, calendar] : kCalendarNames) {
    if (absl::EqualsIgnoreCase(name, known)) return calendar;
  }
  return InvalidArgument("the calendar \"", name, "\" is none of standard, proleptic_gregorian, ",
                         "julian, noleap, all_leap and 360_day");
}

std::string_view CalendarName(Calendar calendar) {
  return kCalendarNames[static_cast<size_t>(calendar)].first;
}

std::optional<int64_t> DayNumber(Calendar calendar, const Date& date) {
  if (date.year < -kMostYears || date.year > kMostYears) return std::nullopt;
  if (date.month < 1 || date.month > 12) return std::nullopt;
  if (calendar == Calendar::kStandard) {
    if (date > kLastJulianDate && date < kFirstGregorianDate) return std::nullopt;
    calendar = date <= kLastJulianDate ? Calendar::kJulian : Calendar::kProlepticGregorian;
  }
  int64_t year = date.year;
  if (calendar == Calendar::kJulian && year == 0) return std::nullopt;
  if (calendar == Calendar::kJulian && year < 0) ++year;
  if (date.day < 1 || date.day > DaysInMonth(calendar, year, date.month)) return std::nullopt;
  int64_t number = FirstDayOfYear(calendar, year) + date.day - 1;
  for (int month = 1; month < date.month; ++month) number += DaysInMonth(calendar, year, month);
  return number;
}

Date DateOf(Calendar calendar, int64_t day_number) {
  if (calendar == Calendar::kStandard)
    calendar = day_number < kFirstGregorianDay ? Calendar::kJulian : Calendar::kProlepticGregorian;
  Date date{YearOfDay(calendar, day_number), 1, 1};
  date.day += static_cast<int>(day_number - FirstDayOfYear(calendar, date.year));
  while (date.day > DaysInMonth(calendar, date.year, date.month))
    date.day -= DaysInMonth(calendar, date.year, date.month++);
  if (calendar == Calendar::kJulian && date.year <= 0) --date.year;
  return date;
}

int DayOfYear(Calendar calendar, int64_t day_number) {
  const Date first{DateOf(calendar, day_number).year, 1, 1};
  return static_cast<int>(day_number - DayNumber(calendar, first).value_or(day_number)) + 1;
}

Date NextMonth(Calendar calendar, const Date& date) {
  if (date.month < 12) return {date.year, date.month + 1, 1};
  const bool skips_zero = calendar == Calendar::kStandard || calendar == Calendar::kJulian;
  return {date.year == -1 && skips_zero ? 1 : date.year + 1, 1, 1};
}

}  // namespace ixform::internal
