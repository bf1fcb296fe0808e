#include "ixform/storage/create.h"

#include "ixform/storage/context/locations.h"
#include "ixform/storage/zarr/compose.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<View> Create(std::shared_ptr<Store> store, std::string_view path, IndexSpan shape,
                            const DataType& dtype, const CreateOptions& options,
                            const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const internal::ZarrPlace place,
                            internal::ZarrPlace::At(std::move(store), path));
    IXFORM_ASSIGN_OR_RETURN(const internal::ZarrDocuments documents,
                            internal::ComposeZarrDocuments(shape, dtype, options, context));
    IXFORM_ASSIGN_OR_RETURN(
        View view, internal::CheckNewZarr(place, documents, context, internal::ZarrAccess::kWrite));
    IXFORM_RETURN_IF_ERROR(internal::ClearZarrPlace(place, context, options.overwrite));
    IXFORM_RETURN_IF_ERROR(internal::PublishZarr(place, documents));
    return view;
  });
}

absl::StatusOr<View> Create(std::string_view location, IndexSpan shape, const DataType& dtype,
                            const CreateOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store, internal::NoThrow([&] {
                            return internal::OpenStore(location, context, options.sync);
                          }));
  return Create(std::move(store), "", shape, dtype, options, context);
}

}  // namespace ixform
