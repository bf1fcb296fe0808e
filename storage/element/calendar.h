// The calendars of the CF conventions, as cftime has them.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

namespace ixform::internal {

enum class Calendar : std::uint8_t {
  kStandard,  // Julian up to 1582-10-04, and Gregorian from the next day, which is 1582-10-15.
  kProlepticGregorian,
  kJulian,
  kNoLeap,
  kAllLeap,
  k360Day,
};

// Takes every synonym, in either case. An empty name means the standard calendar.
absl::StatusOr<Calendar> ParseCalendar(std::string_view name);
std::string_view CalendarName(Calendar calendar);

// In the standard and the Julian calendar, the year before 1 is -1.
struct Date {
  int64_t year = 1970;
  int month = 1;
  int day = 1;

  friend auto operator<=>(const Date&, const Date&) = default;
};

// The arithmetic holds for years up to this far from 0.
inline constexpr int64_t kMostYears = 1'000'000'000;

// The day number of 1582-10-15.
inline constexpr int64_t kFirstGregorianDay = -141'427;

// Days since 1970-01-01, which for the Julian calendar is the Gregorian day of that name. There is
// none if the calendar has no such date.
std::optional<int64_t> DayNumber(Calendar calendar, const Date& date);
Date DateOf(Calendar calendar, int64_t day_number);

// From 1.
int DayOfYear(Calendar calendar, int64_t day_number);

// The first day of the month after the date's.
Date NextMonth(Calendar calendar, const Date& date);

}  // namespace ixform::internal
