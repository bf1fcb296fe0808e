#include "ixform/storage/dataset/common_form.h"

#include <algorithm>
#include <limits>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset/coordinate.h"
#include "ixform/storage/dataset/variables.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// As xarray stores NaT.
constexpr int64_t kMissingTime = std::numeric_limits<int64_t>::min();

bool HoldsBytes(const DataType& dtype) {
  return dtype.kind() == Kind::kBytes || dtype.kind() == Kind::kFixedBytes;
}

// A type that holds the values of both, if there is one.
std::optional<DataType> Widen(const DataType& a, const DataType& b) {
  if (a == b) return a;
  // NumPy takes int64 and uint64 to float64, which would round identifiers.
  if (IsInteger(a) && IsInteger(b) && !IsInteger(ResultType(a, b))) return std::nullopt;
  if (IsNumeric(a) && IsNumeric(b)) return ResultType(a, b);
  if (!IsText(a) || !IsText(b)) return std::nullopt;
  if (a.kind() == b.kind()) return a.item_size() < b.item_size() ? b : a;
  return DataType({}, HoldsBytes(a) && HoldsBytes(b) ? Kind::kBytes : Kind::kString,
                  sizeof(std::string_view));
}

bool CountTimeAlike(const View& a, const View& b) {
  const Encoding ours = a.info().encoding().value_or(Encoding());
  const Encoding theirs = b.info().encoding().value_or(Encoding());
  if (a.dtype() != b.dtype() || FindTimeUnits(a) != FindTimeUnits(b)) return false;
  return ours.FindDifference(theirs).empty() || (!ours.is_encoded() && !theirs.is_encoded());
}

// None unless its numbers are plain counts of a duration.
std::optional<TimeUnits> DurationUnitsOf(const View& view) {
  const std::optional<TimeUnits> units = FindDurationUnits(UnitsText(view));
  if (!units || !(IsInteger(view.dtype()) || IsReal(view.dtype()))) return std::nullopt;
  return view.info().encoding().value_or(Encoding()).is_encoded() ? std::nullopt : units;
}

}  // namespace

absl::StatusOr<CommonForm> CommonForm::Of(absl::Span<const View> parts, int axis) {
  const View& model = parts[0];
  CommonForm form;
  form.dtype_ = model.dtype();
  form.times_ = FindTimeUnits(model);
  for (const View& part : parts) {
    if (UnitsText(part).empty()) {
      form.may_lack_units_ = true;
    } else if (form.units_.size() == 0) {
      for (const char* name : {"units", "calendar"}) {
        if (const Attribute* found = part.info().attributes.Find(name)) form.units_.Set(*found);
      }
    }
    form.dtype_ = Widen(form.dtype_, part.dtype()).value_or(form.dtype_);
    form.converts_times_ |= form.times_ && FindTimeUnits(part) && !CountTimeAlike(model, part);
    if (!IsCharacters(model) || !IsCharacters(part) || axis == model.rank() - 1) continue;
    const Dimension& width = part.domain()[part.rank() - 1];
    if (!form.width_ || form.width_->interval.size() < width.interval.size()) form.width_ = width;
  }
  if (form.converts_times_) IXFORM_RETURN_IF_ERROR(form.ChooseTimeUnits(parts));
  form.ChooseDurationUnits(parts);
  return form;
}

// The shortest unit, in which whole numbers stay whole.
void CommonForm::ChooseDurationUnits(absl::Span<const View> parts) {
  durations_ = DurationUnitsOf(parts[0]);
  if (!durations_) return;
  for (const View& part : parts) {
    const std::optional<TimeUnits> units = DurationUnitsOf(part);
    if (!units || units == durations_) continue;
    dtype_ = IsInteger(dtype_) ? DataType::Of<int64_t>() : DataType::Of<double>();
    if (units->step > durations_->step) continue;
    durations_ = units;
    units_.Set({"units", UnitsText(part)});
  }
}

// From the model's epoch, in whole numbers of the longest step that gives every time exactly.
absl::Status CommonForm::ChooseTimeUnits(absl::Span<const View> parts) {
  TimeUnits& units = times_.value();
  const Wide models_step = units.step;
  std::vector<Wide> steps = {
      1, 1000, 1'000'000, kNanosPerSecond, 60 * Wide{kNanosPerSecond}, kNanosPerHour, kNanosPerDay};
  std::erase_if(steps, [&](Wide step) { return step > std::max<Wide>(models_step, 1); });
  for (const View& part : parts) {
    if (!FindTimeUnits(part)) continue;
    IXFORM_ASSIGN_OR_RETURN(const Coordinate times, Coordinate::Read("", part));
    for (const Instant instant : std::get<std::vector<Instant>>(times.keys)) {
      has_missing_times_ |= IsMissingKey(instant);
      while (!IsMissingKey(instant) && (instant - units.epoch) % steps.back() != 0)
        steps.pop_back();
    }
  }
  units.step = steps.back();
  if (units.step != models_step || parts[0].dtype().kind() == Kind::kDatetime) {
    units_.Set({"units", units.ToText()});
    units_.Set({"calendar", CalendarName(units.calendar)});
  }
  dtype_ = DataType::Of<int64_t>();
  return absl::OkStatus();
}

std::string CommonForm::FindDifference(const View& part) const {
  const std::string units = UnitsText(part);
  const std::string wanted = ToText(units_["units"]);
  if (times_) {
    const std::optional<TimeUnits> times = FindTimeUnits(part);
    if (times && (converts_times_ || (times == times_ && part.dtype() == dtype_))) return "";
    return UnitsDifference(units, wanted);
  }
  if (Widen(dtype_, part.dtype()) != dtype_)
    return absl::StrCat("decodes to ", part.dtype().name(), ", not ", dtype_.name());
  if ((units.empty() && may_lack_units_) || (durations_ && DurationUnitsOf(part))) return "";
  if (!AreSameUnits(units, wanted)) return UnitsDifference(units, wanted);
  const Json& calendar = part.info().attributes["calendar"];
  if (TimeUnits::AreIn(units) && calendar != units_["calendar"]) {
    const absl::StatusOr<Calendar> ours = ParseCalendar(ToText(calendar));
    if (!ours.ok() || ours != ParseCalendar(ToText(units_["calendar"])))
      return absl::StrCat("has the calendar ", Brief(calendar), ", not ",
                          Brief(units_["calendar"]));
  }
  return "";
}

absl::StatusOr<View> CommonForm::ConvertDates(const View& part) const {
  const TimeUnits& units = times_.value();
  IXFORM_ASSIGN_OR_RETURN(const Coordinate times, Coordinate::Read("", part));
  IXFORM_ASSIGN_OR_RETURN(const Array counts, Array::Allocate(dtype_, part.shape()));
  std::byte* to = counts.data();
  for (const Instant instant : std::get<std::vector<Instant>>(times.keys)) {
    if (IsMissingKey(instant)) {
      StoreInteger(dtype_, kMissingTime, to);
    } else if (!HaveSameDate(times.calendar, units.calendar, instant)) {
      return InvalidArgument("it has the calendar ", CalendarName(times.calendar), ", not ",
                             CalendarName(units.calendar));
    } else if (!units.Store(instant, dtype_, to)) {
      return InvalidArgument("no int64 of ", units.ToText(), " is ",
                             FormatInstant(instant, times.calendar));
    }
    to += dtype_.item_size();
  }
  Attributes attributes = part.info().attributes;
  Encoding::EraseMeaningFrom(attributes);
  attributes.Erase("calendar");
  for (const Attribute& attribute : units_) attributes.Set(attribute);
  if (has_missing_times_) attributes.Set({std::string(Encoding::kFillName), kMissingTime, dtype_});
  return ViewOfValues(counts, part, std::move(attributes));
}

absl::StatusOr<View> CommonForm::ConvertDurations(const View& part) const {
  IXFORM_ASSIGN_OR_RETURN(const Array stored, part.Read());
  IXFORM_ASSIGN_OR_RETURN(const Array counts, Array::Allocate(dtype_, part.shape()));
  IXFORM_RETURN_IF_ERROR(
      ConvertTimes(stored.ref(), DurationUnitsOf(part).value(), counts.ref(), durations_.value()));
  Attributes attributes = part.info().attributes;
  Encoding::EraseMeaningFrom(attributes);
  for (const Attribute& attribute : units_) attributes.Set(attribute);
  return ViewOfValues(counts, part, std::move(attributes));
}

absl::StatusOr<View> CommonForm::Apply(const View& part) const {
  if (converts_times_) return ConvertDates(part);
  if (const std::optional<TimeUnits> units = durations_ ? DurationUnitsOf(part) : std::nullopt) {
    // A plain cast would make a number of NaT.
    const bool may_lose_nat = part.dtype() == DataType::Of<int64_t>() && IsReal(dtype_);
    if (units != durations_ || may_lose_nat) return ConvertDurations(part);
  }
  View view = part;
  if (view.dtype() != dtype_ && IsText(dtype_)) {
    IXFORM_ASSIGN_OR_RETURN(const Array stored, view.Read());
    IXFORM_ASSIGN_OR_RETURN(const Array texts, Convert(stored.ref(), dtype_));
    IXFORM_ASSIGN_OR_RETURN(view, ViewOfValues(texts, view, view.info().attributes));
  } else if (view.dtype() != dtype_) {
    IXFORM_ASSIGN_OR_RETURN(view, view.AsType(dtype_));
  }
  if (width_) {
    std::vector<PadWidth> widths(view.rank());
    widths.back().after = width_->interval.size() - view.shape().back();
    if (widths.back().after != 0) {
      IXFORM_ASSIGN_OR_RETURN(view, view.Pad(widths));
    }
    IXFORM_ASSIGN_OR_RETURN(view, view.Apply(Dims(view.rank() - 1).Label({width_->label})));
  }
  return UnitsText(part).empty() ? view : WithUnitsOf(view, units_);
}

}  // namespace ixform::internal
