#include "ixform/storage/encoding.h"

#include <algorithm>
#include <cmath>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/cf_time.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::string_view kScaleName = "scale_factor";
constexpr std::string_view kOffsetName = "add_offset";
constexpr std::string_view kUnsignedName = "_Unsigned";
constexpr std::string_view kMissingName = "missing_value";

// A number in quotes becomes a number, and a whole one stays exact.
absl::StatusOr<std::vector<Json>> NumbersIn(const Attributes& attributes, std::string_view name) {
  std::vector<Json> numbers;
  // A value that is no list iterates as a list of one, and null as an empty one.
  for (const Json& entry : attributes[name]) {
    const std::optional<double> real = ToReal(entry);
    // As in xarray, a word such as "none" marks nothing as missing.
    if (!real && name == kMissingName && entry.is_string()) continue;
    if (!real) {
      return InvalidArgument("the attribute ", name, " is ", Brief(attributes[name]),
                             ", which is not a number");
    }
    numbers.push_back(entry.is_number() ? entry : Json(*real));
  }
  return numbers;
}

absl::StatusOr<std::optional<Encoding::Coefficient>> FindCoefficient(const Attributes& attributes,
                                                                     std::string_view name) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Json> numbers, NumbersIn(attributes, name));
  if (numbers.empty()) return std::nullopt;
  if (numbers.size() > 1)
    return InvalidArgument("the attribute ", name, " has ", numbers.size(), " values, not one");
  const std::optional<DataType>& dtype = attributes.Find(name)->dtype;
  const DataType plain =
      numbers[0].is_number_integer() ? DataType::Of<int64_t>() : DataType::Of<double>();
  return Encoding::Coefficient{numbers[0].get<double>(), dtype.value_or(plain), dtype.has_value()};
}

// Other spellings, such as "s", are left to measurements, for which it writes no NaT.
bool IsDurationOfXarray(std::string_view units) {
  constexpr std::string_view kNames[] = {"days",         "hours",        "minutes",    "seconds",
                                         "milliseconds", "microseconds", "nanoseconds"};
  return std::ranges::count(kNames, units) > 0;
}

bool IsNanValue(const Json& value) {
  return value.is_number_float() && std::isnan(value.get<double>());
}

}  // namespace
}  // namespace internal

absl::StatusOr<Encoding> Encoding::Of(const Attributes& attributes, const DataType& dtype) {
  using internal::Json;
  Encoding encoding{.units = internal::ToText(attributes["units"]),
                    .calendar = internal::ToText(attributes["calendar"])};
  if (!internal::IsNumeric(dtype) || dtype.kind() == internal::Kind::kBool) return encoding;
  IXFORM_ASSIGN_OR_RETURN(encoding.scale,
                          internal::FindCoefficient(attributes, internal::kScaleName));
  IXFORM_ASSIGN_OR_RETURN(encoding.offset,
                          internal::FindCoefficient(attributes, internal::kOffsetName));
  IXFORM_ASSIGN_OR_RETURN(encoding.also_missing,
                          internal::NumbersIn(attributes, internal::kMissingName));
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Json> fills,
                          internal::NumbersIn(attributes, kFillName));
  if (!fills.empty()) {
    const std::optional<Json>& stored = attributes.Find(kFillName)->stored;
    encoding.fill = fills[0];
    encoding.fill_is_unasked = fills[0] == 0 && stored && stored->is_null();
    encoding.also_missing.insert(encoding.also_missing.end(), fills.begin() + 1, fills.end());
  }
  const std::string sign = internal::ToText(attributes[internal::kUnsignedName]);
  if (dtype.kind() == internal::Kind::kInt && sign == "true") encoding.is_unsigned = true;
  if (dtype.kind() == internal::Kind::kUint && sign == "false") encoding.is_unsigned = false;
  encoding.has_not_a_time = dtype == DataType::Of<int64_t>() && !encoding.is_encoded() &&
                            (encoding.has_epoch() || internal::IsDurationOfXarray(encoding.units));
  return encoding;
}

void Encoding::EraseFrom(Attributes& attributes) {
  for (const std::string_view name : {internal::kScaleName, internal::kOffsetName,
                                      internal::kUnsignedName, kFillName, internal::kMissingName})
    attributes.Erase(name);
}

void Encoding::EraseMeaningFrom(Attributes& attributes) {
  EraseFrom(attributes);
  EraseRangesFrom(attributes, /*keeps_units=*/false);
}

void Encoding::EraseRangesFrom(Attributes& attributes, bool keeps_units) {
  for (const char* name : {"valid_min", "valid_max", "valid_range", "actual_range"})
    attributes.Erase(name);
  if (keeps_units) return;
  attributes.Erase("units");
  attributes.Erase("calendar");
}

void Encoding::Retype(Attributes& attributes, const DataType& from, const DataType& to) {
  for (const std::string_view name : {kFillName, internal::kMissingName}) {
    const Attribute* old = attributes.Find(name);
    if (old == nullptr) continue;
    Attribute changed{old->name, old->value};
    if (old->dtype)
      changed.dtype = to.kind() == internal::Kind::kComplex ? internal::PartOf(to) : to;
    if (old->stored && old->stored->is_null() && old->value == 0) changed.stored = old->stored;
    // The float32 nearest to 0.1 is not the float64 nearest to it.
    for (internal::Json& entry : changed.value) {
      const std::optional<double> real = internal::ToReal(entry);
      std::byte element[sizeof(double)];
      if (real && internal::IsReal(from) && internal::StoreReal(from, *real, element))
        entry = internal::LoadReal(from, element);
    }
    attributes.Set(std::move(changed));
  }
}

void Encoding::KeepShared(Attributes& attributes, const Attributes& other, const DataType& dtype) {
  const Encoding ours = Of(attributes, dtype).value_or(Encoding());
  const Encoding theirs = Of(other, dtype).value_or(Encoding());
  Attributes respelt = other;
  const auto respell = [&](std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (const Attribute* attribute = attributes.Find(name)) respelt.Set(*attribute);
    }
  };
  if (ours.has_epoch() && ours.HasEpochOf(theirs)) respell({"units", "calendar"});
  if (ours.is_encoded() && ours.FindDifference(theirs).empty())
    respell({internal::kScaleName, internal::kOffsetName, internal::kUnsignedName, kFillName,
             internal::kMissingName});
  attributes.KeepShared(respelt);
}

std::string_view internal::FindChangeOfMeaning(const Attributes& before, const Attributes& after,
                                               const DataType& dtype) {
  const absl::StatusOr<Encoding> was = Encoding::Of(before, dtype);
  const absl::StatusOr<Encoding> is = Encoding::Of(after, dtype);
  if (was.ok() && is.ok()) {
    if (const std::string_view name = was->FindDifference(*is); !name.empty()) return name;
  } else {
    for (const std::string_view name :
         {kScaleName, kOffsetName, kUnsignedName, Encoding::kFillName, kMissingName}) {
      if (!SameJson(before[name], after[name])) return name;
    }
  }
  const std::string units = ToText(before["units"]);
  if (!units.empty() && !SameJson(before["units"], after["units"])) return "units";
  return TimeUnits::AreIn(units) && before["calendar"] != after["calendar"] ? "calendar" : "";
}

bool Encoding::HasEpochOf(const Encoding& other) const {
  if (units == other.units && calendar == other.calendar) return true;
  const auto ours = internal::TimeUnits::Parse(units, calendar);
  const auto theirs = internal::TimeUnits::Parse(other.units, other.calendar);
  return ours.ok() && theirs.ok() && *ours == *theirs;
}

bool Encoding::has_epoch() const { return internal::TimeUnits::AreIn(units); }

bool Encoding::has_missing_number() const {
  if (!std::ranges::all_of(also_missing, internal::IsNanValue)) return true;
  return !fill.is_null() && !fill_is_unasked && !internal::IsNanValue(fill);
}

std::string_view Encoding::FindDifference(const Encoding& other) const {
  if (scale_value() != other.scale_value()) return internal::kScaleName;
  if (offset_value() != other.offset_value()) return internal::kOffsetName;
  if (is_unsigned != other.is_unsigned) return internal::kUnsignedName;
  if (!internal::SameJson(fill, other.fill)) return kFillName;
  if (!std::ranges::equal(also_missing, other.also_missing, internal::SameJson))
    return internal::kMissingName;
  return "";
}

}  // namespace ixform
