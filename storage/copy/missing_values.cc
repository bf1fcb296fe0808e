#include "ixform/storage/copy/missing_values.h"

#include "absl/strings/escaping.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/zarr/elements.h"

namespace ixform::internal {
namespace {

// The attribute as a fill value is spelt, or null if it is no element of the type.
Json FromAttribute(Json value, const DataType& dtype) {
  if (value.is_array() && value.size() == 1) value = Json(value[0]);
  if (dtype.kind() == Kind::kFixedBytes && value.is_string())
    value = absl::Base64Escape(ToText(value));
  const absl::StatusOr<std::string> element = ParseFillValue(value, dtype);
  if (value.is_null() || !element.ok()) return nullptr;
  return FillValueToJson(*element, dtype, 3);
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

bool HasOnlyUnaskedFill(const SourceInfo& info) {
  const absl::StatusOr<Encoding> encoding = info.encoding();
  return encoding.ok() && encoding->fill_is_unasked && !encoding->is_encoded();
}

void InheritFillValue(const View& source, bool has_names, CreateOptions& options) {
  const SourceInfo& info = source.info();
  const Json missing = FromAttribute(Member(options.attributes, Encoding::kFillName), info.dtype);
  // Without names, a v2 fill value would not say that it stands for missing elements.
  if (options.zarr_format == 2 && (has_names || missing.is_null())) {
    InheritForV2(missing, has_names || (info.layout && info.fill_value.is_null()), options);
  }
  if (!options.fill_value.is_null() || options.null_fill_value) return;
  options.fill_value = info.fill_value;
  // An attribute that is no value of the type masks nothing, and must not stop the copy.
  if (options.fill_value.is_null() && missing.is_null() && IsNumeric(info.dtype))
    options.fill_value = FillValueToJson(std::string(info.dtype.item_size(), '\0'), info.dtype, 3);
}

}  // namespace ixform::internal
