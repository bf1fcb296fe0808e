#include "ixform/storage/zarr/description.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"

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
  if (!IsNumeric(info.dtype)) return;
  const bool is_inexact = IsReal(info.dtype) || info.dtype.kind() == Kind::kComplex;
  const Json& spelt = Member(attributes, Encoding::kFillName);
  // In v2, xarray keeps _FillValue as the array's fill value.
  const bool is_implied = documents.version == 2 && names.is_array() && !info.fill_value.is_null();
  const Json& fill = is_implied ? info.fill_value : spelt;
  if (fill.is_null()) return;
  info.attributes.Set({std::string(Encoding::kFillName), is_inexact ? ReadSpeltReal(fill) : fill,
                       is_implied || is_inexact ? std::optional(info.dtype) : std::nullopt,
                       std::make_optional(spelt)});
}

}  // namespace ixform::internal
