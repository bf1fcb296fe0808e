#include "ixform/storage/zarr/attributes.h"

#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/object_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::StatusOr<Json> UpdateZarrAttributes(const ZarrPlace& place, int version, const Json& changes,
                                          const Context& context) {
  if (!changes.is_object()) return InvalidArgument("the attributes are not an object");
  std::string result;
  const auto change = [&](std::string_view text) {
    ObjectText attributes(text);
    for (const auto& [name, value] : changes.items()) attributes.Set(name, DumpJson(value, 2));
    result = attributes.ToString();
    return result;
  };
  const auto edit = [&](const std::optional<std::string>& text) -> absl::StatusOr<std::string> {
    if (version == 2) return change(text.value_or(""));
    if (!text) return absl::NotFoundError("the array or group is gone");
    ObjectText document(*text);
    document.Set("attributes", change(document.Get("attributes")));
    return document.ToString();
  };
  IXFORM_RETURN_IF_ERROR(place.Edit(version == 2 ? ".zattrs" : "zarr.json", edit));
  IXFORM_RETURN_IF_ERROR(At(RefreshConsolidated(place, Scope::kNode, context), place.Locate(),
                            " has its new attributes, but"));
  return ParseJson(result);
}

}  // namespace ixform::internal
