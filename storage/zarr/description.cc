#include "ixform/storage/zarr/description.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr std::string_view kDimensionsName = "_ARRAY_DIMENSIONS";

// In v3, xarray writes a float's _FillValue as the base64 of a double.
Json ReadSpeltReal(const Json& spelt) {
  if (spelt.is_array()) {
    Json parts = Json::array();
    for (const Json& part : spelt) parts.push_back(ReadSpeltReal(part));
    return parts;
  }
  if (const std::optional<double> real = ToReal(spelt)) return *real;
  std::string bytes;
  if (absl::Base64Unescape(ToText(spelt), &bytes) && bytes.size() == sizeof(double))
    return Load<double>(bytes.data());
  return spelt;
}

Json SpellReal(const Json& value) {
  if (value.is_array()) return Json::array({SpellReal(value[0]), SpellReal(value[1])});
  // A NaN with a payload is in hexadecimal.
  const double real = ToText(value).starts_with("0x") ? NAN : ToReal(value).value_or(NAN);
  return absl::Base64Escape({reinterpret_cast<const char*>(&real), sizeof real});
}

bool IsInexact(const DataType& dtype) { return IsReal(dtype) || dtype.kind() == Kind::kComplex; }

}  // namespace

Attributes DescribeZarrAttributes(const Json& stored) {
  constexpr std::string_view kBookkeeping[] = {kDimensionsName, "_nczarr", "_NCZARR",
                                               "_NCProperties", "_Netcdf4"};
  if (!stored.is_object()) return {};
  std::vector<Attribute> list;
  for (const auto& entry : stored.items()) {
    const bool is_bookkeeping = std::ranges::any_of(
        kBookkeeping, [&](std::string_view start) { return entry.key().starts_with(start); });
    list.push_back({.name = entry.key(), .value = entry.value(), .is_bookkeeping = is_bookkeeping});
  }
  return Attributes::Of(std::move(list));
}

void DescribeZarrArray(const ZarrDocuments& documents, const Json& attributes, SourceInfo& info) {
  info.attributes = DescribeZarrAttributes(attributes);
  const Json& names = documents.version == 2 ? Member(attributes, kDimensionsName)
                                             : Member(documents.array, "dimension_names");
  if (names.is_array() && std::ssize(names) == info.domain.rank()) {
    for (const Json& name : names) info.dimensions.push_back({ToText(name)});
  }
  const Json& spelt = Member(attributes, Encoding::kFillName);
  // In v2, xarray keeps _FillValue as the array's fill value.
  const bool is_implied = documents.version == 2 && names.is_array() && !info.fill_value.is_null();
  Json fill = is_implied ? info.fill_value : spelt;
  if (fill.is_null()) return;
  std::optional<DataType> dtype;
  if (IsNumeric(info.dtype)) {
    if (IsInexact(info.dtype)) fill = ReadSpeltReal(fill);
    if (is_implied || IsInexact(info.dtype)) dtype = info.dtype;
  } else if (std::string text; info.dtype.kind() == Kind::kFixedBytes && documents.version == 3 &&
                               fill.is_string() && absl::Base64Unescape(ToText(fill), &text)) {
    fill = text;
  } else {
    return;
  }
  info.attributes.Set(
      {std::string(Encoding::kFillName), std::move(fill), dtype, std::make_optional(spelt)});
}

bool WouldMakeZerosMissing(const ZarrDocuments& documents, const SourceInfo& info,
                           const Json& changes) {
  if (documents.version != 2 || !IsNumeric(info.dtype) ||
      Member(documents.attributes, kDimensionsName).is_array() ||
      !Member(changes, kDimensionsName).is_array())
    return false;
  const Json& named = Member(changes.contains(Encoding::kFillName) ? changes : documents.attributes,
                             Encoding::kFillName);
  const std::string zero(info.dtype.item_size(), '\0');
  return named != 0 && !info.fill_value.is_null() &&
         ParseFillValue(info.fill_value, info.dtype).value_or("") == zero;
}

absl::StatusOr<CreateOptions> WithMissingValue(CreateOptions options, const DataType& dtype) {
  const bool has_names = std::ranges::count(options.labels, "") < std::ssize(options.labels) ||
                         Member(options.attributes, kDimensionsName).is_array();
  const bool fill_means_missing = options.zarr_format == 2 && has_names;
  const Json named = Member(options.attributes, Encoding::kFillName);
  if (named.is_null() || !IsNumeric(dtype)) {
    if (options.fill_value.is_null() && !options.null_fill_value) {
      const Json other = Encoding::Of(options.attributes, dtype).value_or(Encoding()).missing();
      const absl::StatusOr<std::string> element = ParseFillValue(other, dtype);
      if (!other.is_null() && element.ok())
        options.fill_value = FillValueToJson(*element, dtype, 3);
    }
    options.null_fill_value |= fill_means_missing && options.fill_value.is_null();
    return options;
  }
  const absl::StatusOr<std::string> missing =
      ParseFillValue(IsInexact(dtype) ? ReadSpeltReal(named) : named, dtype);
  if (!missing.ok()) {
    if (!options.fill_value.is_null() || options.null_fill_value) return options;
    return InvalidArgument("the attribute ", Encoding::kFillName, " is ", Brief(named),
                           ", which is not a value of ", dtype.name());
  }
  const Json value = FillValueToJson(*missing, dtype, 3);
  if (options.zarr_format == 3 && IsInexact(dtype))
    options.attributes[Encoding::kFillName] = SpellReal(value);
  if (options.null_fill_value) return options;
  if (options.fill_value.is_null()) options.fill_value = value;
  if (fill_means_missing && ParseFillValue(options.fill_value, dtype) != missing) {
    return InvalidArgument("in Zarr v2 the fill value of an array with labels is its ",
                           Encoding::kFillName, ", but they are given as ",
                           Brief(options.fill_value), " and ", Brief(named));
  }
  return options;
}

}  // namespace ixform::internal
