// Times that are stored as counts since an epoch, and dates as ISO text.
//
//   absl::StatusOr<TimeUnits> ours = TimeUnits::Parse("hours since 2021-02-01", "gregorian");
//   absl::Status status = ConvertTimes(values, *ours, converted, *theirs);

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"
#include "ixform/storage/element/calendar.h"
#include "ixform/transform/internal/arithmetic.h"

namespace ixform::internal {

// Nanoseconds since the start of a calendar's day number 0.
using Instant = Wide;

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerHour = 3600 * kNanosPerSecond;
inline constexpr int64_t kNanosPerDay = 24 * kNanosPerHour;

int64_t DayNumberOf(Instant instant);

// All that a date stands for: "2021-01" is the whole month.
struct Period {
  Instant inclusive_min;
  Instant exclusive_max;
};

// From ISO 8601, and from the looser forms that units have, such as "1992-10-8 15:15:42.5 -6:00".
absl::StatusOr<Period> ParsePeriod(std::string_view text, Calendar calendar);

// "2021-01-31T06:00:00", with a fraction only if there is one.
std::string FormatInstant(Instant instant, Calendar calendar);

struct TimeUnits {
  // Whether the units have the form "<unit> since <date>". Parse may still refuse them.
  static bool AreIn(std::string_view units);

  static absl::StatusOr<TimeUnits> Parse(std::string_view units, std::string_view calendar);

  // Those of a datetime64. Months and years are refused, since their lengths vary.
  static absl::StatusOr<TimeUnits> Of(const DataType& datetime);

  // As the attribute would have them, if `step` is a unit that has a name.
  std::string ToText() const;

  // The element is an integer, a real number or a datetime64. NaN, NaT and counts that lie beyond
  // any calendar give none. A float gives the roundest time of those that it stands for.
  std::optional<Instant> Load(const DataType& dtype, const std::byte* from) const;

  // Says whether the element holds the time: an integer exactly, and a float to a microsecond.
  bool Store(Instant instant, const DataType& dtype, std::byte* to) const;

  // Whether equal numbers are equal dates, however the units were spelt.
  friend bool operator==(const TimeUnits&, const TimeUnits&) = default;

  Calendar calendar = Calendar::kStandard;
  Wide step = kNanosPerSecond;
  Instant epoch = 0;
};

// The nanoseconds in one count of a timedelta64, or of numbers in units such as "hours".
std::optional<Wide> FindDurationStep(const DataType& dtype, std::string_view units);

// Whether the instant has one date in both: they are one calendar, or Gregorian by then.
bool HaveSameDate(Calendar a, Calendar b, Instant instant);

// Between arrays of one shape, in any of the types that Load takes. NaN and NaT stay missing. It
// fails if `to` cannot hold a time, or if its calendar has another date for it.
absl::Status ConvertTimes(const ConstArrayRef& from, const TimeUnits& from_units,
                          const ArrayRef& to, const TimeUnits& to_units);

}  // namespace ixform::internal
