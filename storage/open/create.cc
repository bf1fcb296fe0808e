#include "ixform/storage/create.h"

#include "ixform/storage/context/locations.h"
#include "ixform/storage/open/place_at.h"
#include "ixform/storage/zarr/create.h"
#include "ixform/storage/zarr/group_editor.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::NoThrow;
using internal::PlaceAt;
using internal::ZarrPlace;

absl::StatusOr<ZarrPlace> internal::PlaceAt(std::string_view location, const Context& context,
                                            bool sync) {
  return NoThrow([&]() -> absl::StatusOr<ZarrPlace> {
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store, OpenStore(location, context, sync));
    return ZarrPlace::At(std::move(store), "");
  });
}

absl::StatusOr<View> Create(std::shared_ptr<Store> store, std::string_view path, IndexSpan shape,
                            const DataType& dtype, const CreateOptions& options,
                            const Context& context) {
  return NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(std::move(store), path));
    return internal::CreateZarrArray(place, shape, dtype, options, context);
  });
}

absl::StatusOr<View> Create(const Location& location, IndexSpan shape, const DataType& dtype,
                            const CreateOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, PlaceAt(location.text(), context, options.sync));
  return Create(place.store, "", shape, dtype, options, context);
}

absl::StatusOr<Group> CreateGroup(std::shared_ptr<Store> store, std::string_view path,
                                  const GroupOptions& options, const Context& context) {
  return NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(std::move(store), path));
    IXFORM_RETURN_IF_ERROR(
        internal::CreateZarrGroup(place, options.attributes, options.zarr_format, context));
    return internal::OpenZarrGroup(place, context, {.writable = true, .sync = options.sync});
  });
}

absl::StatusOr<Group> CreateGroup(const Location& location, const GroupOptions& options,
                                  const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, PlaceAt(location.text(), context, options.sync));
  return CreateGroup(place.store, "", options, context);
}

}  // namespace ixform
