#include "ixform/storage/copy/missing_values.h"

#include <cmath>

#include "absl/strings/escaping.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/zarr/elements.h"

namespace ixform::internal {
namespace {

// Zarr spells a NaN with a payload in hexadecimal.
Json EncodeReal(const Json& spelt) {
  const double value = ToReal(spelt).value_or(NAN);
  return absl::Base64Escape({reinterpret_cast<const char*>(&value), sizeof value});
}

// The attribute as a fill value is spelt, or null if it is no element of the type.
Json FromAttribute(Json value, const DataType& dtype) {
  if (value.is_array() && value.size() == 1) value = Json(value[0]);
  if (dtype.kind() == Kind::kFixedBytes && value.is_string())
    value = absl::Base64Escape(ToText(value));
  const absl::StatusOr<std::string> element = ParseFillValue(value, dtype);
  if (value.is_null() || !element.ok()) return nullptr;
  return FillValueToJson(*element, dtype, 3);
}

// Null where xarray reads no such attribute.
Json ToAttribute(const Json& fill, const DataType& dtype) {
  switch (dtype.kind()) {
    case Kind::kBool:
    case Kind::kInt:
    case Kind::kUint:
      return fill;
    case Kind::kFloat:
      return EncodeReal(fill);
    case Kind::kComplex:
      return Json::array({EncodeReal(fill[0]), EncodeReal(fill[1])});
    case Kind::kString:
    case Kind::kFixedUnicode:
      return ToText(fill).empty() ? Json() : fill;
    default:
      return nullptr;
  }
}

void InheritForV2(const Json& missing, bool means_missing, CreateOptions& options) {
  const bool is_given = !options.fill_value.is_null() || options.null_fill_value;
  if (missing.is_null()) {
    if (!is_given) options.null_fill_value = means_missing;
    return;
  }
  options.attributes.erase(Encoding::kFillName);
  if (!is_given) {
    options.fill_value = missing;
  } else if (means_missing && missing.is_number() && options.fill_value != missing) {
    options.attributes.emplace("missing_value", missing);
  }
}

}  // namespace

void InheritFillValue(const View& source, bool has_names, CreateOptions& options) {
  const SourceInfo& info = source.info();
  const Json missing = FromAttribute(Member(options.attributes, Encoding::kFillName), info.dtype);
  // Without names, a v2 fill value would not say that it stands for missing elements.
  if (options.zarr_format == 2 && (has_names || missing.is_null())) {
    InheritForV2(missing, has_names || (info.layout && info.fill_value.is_null()), options);
  } else if (!missing.is_null()) {
    if (Json spelt = ToAttribute(missing, info.dtype); !spelt.is_null())
      options.attributes[Encoding::kFillName] = std::move(spelt);
  }
  if (options.fill_value.is_null() && !options.null_fill_value)
    options.fill_value = info.fill_value;
}

}  // namespace ixform::internal
