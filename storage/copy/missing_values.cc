#include "ixform/storage/copy/missing_values.h"

#include <cmath>
#include <cstring>

#include "absl/strings/escaping.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/zarr/elements.h"

namespace ixform::internal {
namespace {

constexpr const char* kAttribute = "_FillValue";

Json DecodeReal(const Json& spelt) {
  std::string bytes;
  double value = 0;
  if (!absl::Base64Unescape(ToText(spelt), &bytes) || bytes.size() != sizeof value) return spelt;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// Zarr spells a NaN with a payload in hexadecimal.
Json EncodeReal(const Json& spelt) {
  const double value = ToReal(spelt).value_or(NAN);
  return absl::Base64Escape({reinterpret_cast<const char*>(&value), sizeof value});
}

// The attribute as a fill value is spelt, or null if it is no element of the type.
Json FromAttribute(Json value, const DataType& dtype) {
  if (dtype.kind() == Kind::kComplex && value.is_array()) {
    for (Json& part : value) part = DecodeReal(part);
  } else if (value.is_array() && value.size() == 1) {
    value = Json(value[0]);
  }
  if (dtype.kind() == Kind::kFloat) value = DecodeReal(value);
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

// The fill value of the v2 arrays whose elements the source only moves, if they agree on one.
std::optional<Json> V2FillValue(const Source& source) {
  std::optional<Json> shared;
  for (std::vector<const Source*> pending = {&source}; !pending.empty();) {
    const Source& next = *pending.back();
    pending.pop_back();
    if (next.forwarding() != Source::Forwarding::kNone) {
      for (const View& member : next.members()) pending.push_back(member.source().get());
    } else if (next.info().format == "zarr2") {
      if (shared && *shared != next.info().fill_value) return std::nullopt;
      shared.emplace(next.info().fill_value);
    }
  }
  return shared;
}

void InheritForV2(const Json& missing, bool means_missing, CreateOptions& options) {
  const bool is_given = !options.fill_value.is_null() || options.null_fill_value;
  if (missing.is_null()) {
    if (!is_given) options.null_fill_value = means_missing;
    return;
  }
  options.attributes.erase(kAttribute);
  if (!is_given) {
    options.fill_value = missing;
  } else if (means_missing && missing.is_number() && options.fill_value != missing) {
    options.attributes.emplace("missing_value", missing);
  }
}

}  // namespace

void InheritFillValue(const View& source, bool has_names, CreateOptions& options) {
  const SourceInfo& info = source.info();
  const std::optional<Json> v2_fill = V2FillValue(*source.source());
  const Json attribute = FromAttribute(Member(options.attributes, kAttribute), info.dtype);
  const Json missing = v2_fill && !v2_fill->is_null() && has_names ? *v2_fill : attribute;
  if (options.zarr_format == 2) {
    InheritForV2(missing, has_names || (v2_fill && v2_fill->is_null()), options);
  } else if (!missing.is_null()) {
    if (Json spelt = ToAttribute(missing, info.dtype); !spelt.is_null())
      options.attributes[kAttribute] = std::move(spelt);
  }
  if (options.fill_value.is_null() && !options.null_fill_value)
    options.fill_value = info.fill_value.is_null() ? v2_fill.value_or(Json()) : info.fill_value;
}

}  // namespace ixform::internal
