#include "ixform/storage/element/convert_encoded.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The bytes of one element.
using ElementBytes = std::vector<std::byte>;

// A byte for each element, which is 1 where it is missing.
using MissingMarks = std::vector<uint8_t>;

bool HaveOneScale(const Encoding& a, const Encoding& b) {
  return a.scale_value() == b.scale_value() && a.offset_value() == b.offset_value();
}

// The type of the stored numbers, with the sign that they are meant to have.
DataType SignedAsMeant(const StoredForm& form) {
  const std::optional<bool>& is_unsigned = form.encoding.is_unsigned;
  if (!is_unsigned) return form.dtype;
  return {{}, *is_unsigned ? Kind::kUint : Kind::kInt, form.dtype.item_size()};
}

ConstArrayRef Retyped(ConstArrayRef array, const DataType& dtype) {
  array.dtype = dtype;
  return array;
}

std::optional<ElementBytes> ElementFor(const Json& number, const StoredForm& form) {
  const std::optional<double> real = ToReal(number);
  if (!real || !(IsInteger(form.dtype) || IsReal(form.dtype))) return std::nullopt;
  const std::optional<Wide> whole = IsReal(form.dtype) ? std::nullopt : ToInteger(number);
  ElementBytes element(form.dtype.item_size());
  for (const DataType& type : {form.dtype, SignedAsMeant(form)}) {
    if (whole ? StoreInteger(type, *whole, element.data()) : StoreReal(type, *real, element.data()))
      return element;
  }
  return std::nullopt;
}

// The numbers that the attributes call missing. The first is the one that is written.
std::vector<ElementBytes> MissingNumbers(const StoredForm& form) {
  std::vector<Json> numbers = form.encoding.also_missing;
  if (!form.encoding.fill_is_unasked) numbers.insert(numbers.begin(), form.encoding.fill);
  std::vector<ElementBytes> elements;
  for (const Json& number : numbers) {
    if (std::optional<ElementBytes> element = ElementFor(number, form))
      elements.push_back(*std::move(element));
  }
  return elements;
}

bool HasNotATime(const StoredForm& form) {
  return IsTime(form.dtype) || form.encoding.has_not_a_time;
}

// NaN or NaT, if the form has one.
std::optional<ElementBytes> OwnMissing(const StoredForm& form) {
  const DataType& dtype = form.dtype;
  ElementBytes element(dtype.item_size());
  if (HasNotATime(form)) {
    StoreInteger(dtype, std::numeric_limits<int64_t>::min(), element.data());
  } else if (IsReal(dtype) || dtype.kind() == Kind::kComplex) {
    StoreReal(IsReal(dtype) ? dtype : PartOf(dtype), std::nan(""), element.data());
  } else {
    return std::nullopt;
  }
  return element;
}

bool IsAmong(const std::vector<ElementBytes>& elements, const std::byte* element) {
  for (const ElementBytes& each : elements) {
    if (std::memcmp(each.data(), element, each.size()) == 0) return true;
  }
  return false;
}

MissingMarks FindMissing(const Array& values, const StoredForm& form) {
  const DataType& dtype = form.dtype;
  std::vector<ElementBytes> missing = MissingNumbers(form);
  if (HasNotATime(form)) missing.push_back(OwnMissing(form).value_or(ElementBytes()));
  MissingMarks marks(values.num_elements());
  if (missing.empty() && !IsReal(dtype)) return marks;
  for (size_t i = 0; i < marks.size(); ++i) {
    const std::byte* element = values.data() + i * dtype.item_size();
    const bool is_nan = IsReal(dtype) && std::isnan(LoadReal(dtype, element));
    marks[i] = is_nan || IsAmong(missing, element) ? 1 : 0;
  }
  return marks;
}

// The elements that are not missing, in one dimension. Their text stays that of `values`.
absl::StatusOr<Array> TakePresent(const Array& values, const MissingMarks& marks) {
  const Index size = values.dtype().item_size();
  const Index count = std::ranges::count(marks, 0);
  if (count == std::ssize(marks)) return values;
  IXFORM_ASSIGN_OR_RETURN(Array present, Array::Allocate(values.dtype(), {count}));
  std::byte* out = present.data();
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] == 0) out = std::copy_n(values.data() + i * size, size, out);
  }
  return present;
}

// The reverse. `stand_in` serves if `to` has no way to say "missing".
absl::StatusOr<Array> PutBackMissing(const Array& present, const MissingMarks& marks,
                                     IndexSpan shape, const StoredForm& to,
                                     const std::optional<ElementBytes>& stand_in = std::nullopt) {
  const bool has_gaps = present.num_elements() != std::ssize(marks);
  if (!has_gaps && present.dtype() == to.dtype) return present;
  const std::vector<ElementBytes> named = MissingNumbers(to);
  std::optional<ElementBytes> missing = named.empty() ? OwnMissing(to) : named[0];
  if (!missing) missing = stand_in;
  if (has_gaps && !missing) {
    return InvalidArgument("some values are missing, but the target of ", to.dtype.name(),
                           " has no missing value; give it a _FillValue, or fill them in");
  }
  const Index size = to.dtype.item_size();
  IXFORM_ASSIGN_OR_RETURN(Array all, Array::Allocate(to.dtype, shape));
  const std::byte* in = present.data();
  for (size_t i = 0; i < marks.size(); ++i) {
    const bool is_missing = missing && marks[i] != 0;
    std::copy_n(is_missing ? missing->data() : in, size, all.data() + i * size);
    if (!is_missing) in += size;
  }
  return all;
}

absl::Span<double> DoublesOf(const Array& array) {
  return {reinterpret_cast<double*>(array.data()), static_cast<size_t>(array.num_elements())};
}

// The relative error of the coarsest floating-point type that the form's values have been in.
double PrecisionOf(const StoredForm& form) {
  const Encoding& encoding = form.encoding;
  const auto is_single = [](const std::optional<Encoding::Coefficient>& coefficient) {
    return coefficient && coefficient->dtype == DataType::Of<float>();
  };
  const bool is_coarse = (IsReal(form.dtype) && form.dtype.item_size() < 8) ||
                         is_single(encoding.scale) || is_single(encoding.offset);
  return is_coarse ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

// An integer stands for a value if the two differ only as unpacking in floating point may.
absl::StatusOr<Array> PackValues(const Array& doubles, const StoredForm& from,
                                 const StoredForm& to) {
  const double scale = to.encoding.scale_value();
  const double offset = to.encoding.offset_value();
  const double precision = 2 * std::max(PrecisionOf(from), PrecisionOf(to));
  const double offsets = std::abs(offset) + std::abs(from.encoding.offset_value());
  const DataType packed = SignedAsMeant(to);
  for (double& value : DoublesOf(doubles)) {
    const double number = (value - offset) / scale;
    if (!IsInteger(packed)) {
      value = number;
      continue;
    }
    const double whole = std::nearbyint(number);
    const double error = std::abs(whole * scale + offset - value);
    std::byte element[sizeof(int64_t)];
    if (!StoreReal(packed, whole, element) || error > precision * (std::abs(value) + offsets)) {
      return InvalidArgument(absl::StrFormat(
          "the target's packing, %s * %.9g + %.9g, cannot hold the value %.15g; store decoded "
          "values, or round them to its steps",
          packed.name(), scale, offset, value));
    }
    value = whole;
  }
  return Convert(doubles.ref(), packed, Naming::kValueOnly);
}

bool HoldsTimes(const StoredForm& form) {
  return form.dtype.kind() == Kind::kDatetime || TimeUnits::AreIn(form.encoding.units);
}

absl::StatusOr<TimeUnits> TimeUnitsOf(const StoredForm& form) {
  if (form.dtype.kind() == Kind::kDatetime) return TimeUnits::Of(form.dtype);
  return TimeUnits::Parse(form.encoding.units, form.encoding.calendar);
}

}  // namespace

absl::StatusOr<StoredForm> StoredForm::Of(const DataType& dtype, const Attributes& attributes,
                                          Json fill_value) {
  IXFORM_ASSIGN_OR_RETURN(Encoding encoding, Encoding::Of(attributes, dtype));
  return StoredForm{dtype, std::move(encoding), std::move(fill_value)};
}

absl::StatusOr<Recoder> Recoder::Between(StoredForm from, StoredForm to) {
  Recoder recoder(std::move(from), std::move(to));
  IXFORM_RETURN_IF_ERROR(recoder.FindTimeUnits());
  if (!recoder.from_times_)
    IXFORM_RETURN_IF_ERROR(CheckConvertible(recoder.from_.dtype, recoder.to_.dtype));
  return recoder;
}

absl::Status Recoder::FindTimeUnits() {
  const Encoding& from = from_.encoding;
  const Encoding& to = to_.encoding;
  const bool are_dates = IsTime(from_.dtype) || IsTime(to_.dtype);
  if (IsTime(from_.dtype) && IsTime(to_.dtype)) return absl::OkStatus();
  if (!are_dates && from.units == to.units && from.calendar == to.calendar) return absl::OkStatus();
  if (HoldsTimes(from_) && HoldsTimes(to_)) {
    IXFORM_ASSIGN_OR_RETURN(const TimeUnits ours, TimeUnitsOf(from_));
    IXFORM_ASSIGN_OR_RETURN(const TimeUnits theirs, TimeUnitsOf(to_));
    if (ours == theirs && !are_dates) return absl::OkStatus();
    from_times_ = ours;
    to_times_ = theirs;
    return absl::OkStatus();
  }
  const std::optional<Wide> our_step = FindDurationStep(from_.dtype, from.units);
  const std::optional<Wide> their_step = FindDurationStep(to_.dtype, to.units);
  if (our_step && their_step) {
    if (our_step == their_step && !are_dates) return absl::OkStatus();
    from_times_ = TimeUnits{.step = *our_step};
    to_times_ = TimeUnits{.step = *their_step};
    are_durations_ = true;
    return absl::OkStatus();
  }
  const bool target_has_units = !to.units.empty() || IsTime(to_.dtype);
  if (from.units.empty() || !target_has_units || (from.units == to.units && !are_dates))
    return absl::OkStatus();
  return InvalidArgument("the values are in \"", from.units, "\", but the target is in \"",
                         IsTime(to_.dtype) ? to_.dtype.name() : to.units,
                         "\"; convert them, as rescale does");
}

bool Recoder::is_identity() const {
  return from_.dtype == to_.dtype && !from_times_ && HaveOneScale(from_.encoding, to_.encoding) &&
         SignedAsMeant(from_) == SignedAsMeant(to_) && MissingNumbers(from_) == MissingNumbers(to_);
}

absl::StatusOr<Array> Recoder::Apply(const Array& values) const {
  if (is_identity()) return values;
  const std::vector<ElementBytes> own_missing = MissingNumbers(from_);
  if (own_missing.empty() && MissingNumbers(to_).empty() && !to_.encoding.is_packed() &&
      !from_.encoding.is_scaled() && !from_.encoding.has_not_a_time && !from_times_)
    return ConvertPresent(values);
  const MissingMarks marks = FindMissing(values, from_);
  IXFORM_ASSIGN_OR_RETURN(const Array present, TakePresent(values, marks));
  IXFORM_ASSIGN_OR_RETURN(const Array stored, ConvertPresent(present));
  IXFORM_RETURN_IF_ERROR(CheckNoneLooksMissing(stored));
  // Where both arrays have the same number for "nothing here", only one of them need say so.
  const std::optional<ElementBytes> their_fill = ElementFor(to_.fill_value, from_);
  const bool share_fill = their_fill && IsAmong(own_missing, their_fill->data());
  return PutBackMissing(stored, marks, values.shape(), to_,
                        share_fill ? ElementFor(to_.fill_value, to_) : std::nullopt);
}

absl::StatusOr<Array> Recoder::ConvertPresent(const Array& present) const {
  const DataType packed = SignedAsMeant(to_);
  ConstArrayRef numbers = Retyped(present.ref(), SignedAsMeant(from_));
  if (are_durations_) return ConvertDurations(numbers);
  if (!from_times_ && HaveOneScale(from_.encoding, to_.encoding))
    return Convert(numbers, packed, Naming::kValueOnly);
  std::optional<Array> doubles;
  if (from_.encoding.is_scaled() || !from_times_) {
    IXFORM_ASSIGN_OR_RETURN(doubles, Convert(numbers, DataType::Of<double>(), Naming::kValueOnly));
    for (double& value : DoublesOf(*doubles))
      value = value * from_.encoding.scale_value() + from_.encoding.offset_value();
    if (!from_times_) return PackValues(*doubles, from_, to_);
    numbers = doubles->ref();
  }
  const bool packs = to_.encoding.is_scaled();
  IXFORM_ASSIGN_OR_RETURN(Array times,
                          Array::Allocate(packs ? DataType::Of<double>() : packed, numbers.shape));
  IXFORM_RETURN_IF_ERROR(ConvertTimes(numbers, from_times_.value_or(TimeUnits()), times.ref(),
                                      to_times_.value_or(TimeUnits())));
  if (packs) return PackValues(times, from_, to_);
  return times;
}

absl::StatusOr<Array> Recoder::ConvertDurations(const ConstArrayRef& counts) const {
  const Wide our_step = from_times_.value_or(TimeUnits()).step;
  const TimeUnits theirs = to_times_.value_or(TimeUnits());
  const DataType int64 = DataType::Of<int64_t>();
  const ConstArrayRef numbers = IsTime(counts.dtype) ? Retyped(counts, int64) : counts;
  const StoredForm to = IsTime(to_.dtype) ? StoredForm{int64} : to_;
  if (IsReal(numbers.dtype) || IsReal(to.dtype) || from_.encoding.is_scaled() ||
      to.encoding.is_scaled()) {
    IXFORM_ASSIGN_OR_RETURN(const Array doubles,
                            Convert(numbers, DataType::Of<double>(), Naming::kValueOnly));
    const double longer = static_cast<double>(std::max(our_step, theirs.step));
    const double ratio = longer / static_cast<double>(std::min(our_step, theirs.step));
    for (double& value : DoublesOf(doubles)) {
      value = value * from_.encoding.scale_value() + from_.encoding.offset_value();
      value = our_step > theirs.step ? value * ratio : value / ratio;
    }
    return PackValues(doubles, from_, to);
  }
  IXFORM_ASSIGN_OR_RETURN(const Array given, Convert(numbers, numbers.dtype));
  IXFORM_ASSIGN_OR_RETURN(Array stored, Array::Allocate(SignedAsMeant(to), numbers.shape));
  for (Index i = 0, count = given.num_elements(); i < count; ++i) {
    const std::byte* in = given.data() + i * given.dtype().item_size();
    std::byte* out = stored.data() + i * stored.dtype().item_size();
    const Wide length = LoadInteger(given.dtype(), in);
    // Past this a count of nanoseconds could overflow, and no 64 bits would hold it.
    const bool is_too_long = (length < 0 ? -length : length) > (Wide{1} << 126) / our_step;
    if (!is_too_long && theirs.Store(length * our_step, stored.dtype(), out)) continue;
    const auto units_of = [](const StoredForm& form) {
      return IsTime(form.dtype) ? form.dtype.name() : form.encoding.units;
    };
    return InvalidArgument(stored.dtype().name(), " cannot hold ", NameElement(given.dtype(), in),
                           " of \"", units_of(from_), "\" as \"", units_of(to_), "\"");
  }
  return stored;
}

absl::Status Recoder::CheckNoneLooksMissing(const Array& stored) const {
  std::vector<ElementBytes> missing = MissingNumbers(to_);
  if (const auto our_fill = ElementFor(from_.fill_value, to_);
      our_fill && from_.fill_value != 0 && !from_.encoding.is_encoded() &&
      !to_.encoding.is_scaled() && !from_times_)
    std::erase(missing, *our_fill);
  for (Index i = 0, count = missing.empty() ? 0 : stored.num_elements(); i < count; ++i) {
    const std::byte* element = stored.data() + i * to_.dtype.item_size();
    if (!IsAmong(missing, element)) continue;
    return InvalidArgument("a value would be stored as ", NameElement(stored.dtype(), element),
                           ", which the target takes to be missing; if that is meant, write to "
                           "its raw()");
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> ConvertArray(const ConstArrayRef& values, const StoredForm& to,
                                   const std::optional<ConstArrayRef>& mask) {
  if (mask) {
    IXFORM_ASSIGN_OR_RETURN(const Array given, Convert(values, values.dtype));
    IXFORM_ASSIGN_OR_RETURN(const Array flags, Convert(*mask, DataType::Of<uint8_t>()));
    if (flags.shape() != given.shape()) return InvalidArgument("the mask has another shape");
    const auto* first = reinterpret_cast<const uint8_t*>(flags.data());
    const MissingMarks marks(first, first + flags.num_elements());
    IXFORM_ASSIGN_OR_RETURN(const Array present, TakePresent(given, marks));
    IXFORM_ASSIGN_OR_RETURN(const Array stored, ConvertArray(present.ref(), to));
    return PutBackMissing(stored, marks, values.shape, to);
  }
  const bool is_counted =
      values.dtype.kind() == Kind::kDatetime
          ? HoldsTimes(to)
          : IsTime(values.dtype) && FindDurationStep(to.dtype, to.encoding.units);
  if (is_counted && IsNumeric(to.dtype)) {
    IXFORM_ASSIGN_OR_RETURN(const Recoder recoder, Recoder::Between({values.dtype}, to));
    IXFORM_ASSIGN_OR_RETURN(const Array dates, Convert(values, values.dtype));
    return recoder.Apply(dates);
  }
  if (IsReal(values.dtype) && IsInteger(to.dtype) && to.encoding.is_scaled()) {
    return InvalidArgument("the target is packed, and an array of ", values.dtype.name(),
                           " could hold values or stored numbers; write values as a view, such as "
                           "from_array or FromArray gives, "
                           "and stored numbers as integers");
  }
  return Convert(values, to.dtype);
}

absl::StatusOr<Array> ConvertDatesIn(std::string_view calendar, const ConstArrayRef& microseconds,
                                     const StoredForm& to) {
  if (!HoldsTimes(to)) {
    return InvalidArgument("the values are dates, but the target has no units such as ",
                           "\"days since 2000-01-01\"");
  }
  const Encoding counts{.units = "microseconds since 1970-01-01",
                        .calendar = std::string(calendar),
                        .has_not_a_time = true};
  IXFORM_ASSIGN_OR_RETURN(const Array given, Convert(microseconds, DataType::Of<int64_t>()));
  IXFORM_ASSIGN_OR_RETURN(const Recoder recoder, Recoder::Between({given.dtype(), counts}, to));
  return recoder.Apply(given);
}

std::optional<std::vector<std::byte>> FindMissingUnlike(const StoredForm& form,
                                                        const std::byte* element) {
  const std::vector<ElementBytes> missing = MissingNumbers(form);
  if (missing.empty() || IsAmong(missing, element)) return std::nullopt;
  if (IsReal(form.dtype) && std::isnan(LoadReal(form.dtype, element))) return std::nullopt;
  return missing[0];
}

}  // namespace ixform::internal
