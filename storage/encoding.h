// What an array's stored numbers stand for, by the CF conventions.
//
//   absl::StatusOr<Encoding> encoding = view.info().encoding();
//
// Nothing else knows the names of the attributes that say so.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/attributes.h"

namespace ixform {

struct Encoding {
  struct Coefficient {
    double value = 0;
    DataType dtype;
    bool is_typed = false;  // Otherwise it came from JSON, and acts as a number does in Python.
  };

  // The name of the attribute that holds `fill`, for the formats that keep it elsewhere.
  static constexpr std::string_view kFillName = "_FillValue";

  // It fails if an attribute that must be a number is not.
  static absl::StatusOr<Encoding> Of(const Attributes& attributes, const DataType& dtype);

  // Removes the attributes of the packing and of the missing values.
  static void EraseFrom(Attributes& attributes);

  // Removes those, and the attributes that hold only for the values as they were, such as units.
  static void EraseMeaningFrom(Attributes& attributes);

  // Removes the ranges of the values, and unless it `keeps_units`, their units and calendar.
  static void EraseRangesFrom(Attributes& attributes, bool keeps_units);

  // Makes the missing values those of the elements after an exact conversion.
  static void Retype(Attributes& attributes, const DataType& from, const DataType& to);

  // Keeps the attributes that two arrays share. Where they are encoded alike or count from one
  // epoch, however that is spelt, the attributes that say so stay too.
  static void KeepShared(Attributes& attributes, const Attributes& other, const DataType& dtype);

  // Whether equal numbers are equal dates.
  bool HasEpochOf(const Encoding& other) const;

  // Whether the units have the form "<unit> since <date>".
  bool has_epoch() const;

  // Whether it has a missing value other than NaN that somebody asked for.
  bool has_missing_number() const;

  double scale_value() const { return scale ? scale->value : 1; }
  double offset_value() const { return offset ? offset->value : 0; }
  bool is_scaled() const { return scale_value() != 1 || offset_value() != 0; }

  bool is_packed() const { return is_scaled() || is_unsigned; }

  bool is_encoded() const { return is_packed() || has_missing_number(); }

  // The stored value with which a missing element is written, or null.
  const nlohmann::json& missing() const {
    return fill.is_null() && !also_missing.empty() ? also_missing[0] : fill;
  }

  // The first attribute of the packing or the missing values that differs, or an empty name.
  std::string_view FindDifference(const Encoding& other) const;

  nlohmann::json fill;                       // _FillValue, or null.
  bool fill_is_unasked = false;              // Zero in Zarr v2, which zarr-python writes unasked.
  std::vector<nlohmann::json> also_missing;  // missing_value.
  std::optional<Coefficient> scale;
  std::optional<Coefficient> offset;
  std::optional<bool> is_unsigned;  // Set only where it differs from the type's own sign.
  std::string units;
  std::string calendar;

  // Whether the least int64 is NaT, as xarray has it in times and durations that are not encoded.
  bool has_not_a_time = false;
};

namespace internal {

// The first attribute by which the same stored numbers mean something else `after` a change, or an
// empty name. Units may be added, and attributes need not be valid.
std::string_view FindChangeOfMeaning(const Attributes& before, const Attributes& after,
                                     const DataType& dtype);

}  // namespace internal
}  // namespace ixform
