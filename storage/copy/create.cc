#include "ixform/storage/create.h"

#include "ixform/storage/context/locations.h"
#include "ixform/storage/copy/array_copy.h"
#include "ixform/storage/copy/group_copy.h"
#include "ixform/storage/zarr/create.h"
#include "ixform/storage/zarr/group_editor.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::NoThrow;
using internal::ZarrPlace;

absl::StatusOr<ZarrPlace> PlaceAt(std::string_view location, const Context& context, bool sync) {
  return NoThrow([&]() -> absl::StatusOr<ZarrPlace> {
    IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<Store> store,
                            internal::OpenStore(location, context, sync));
    return ZarrPlace::At(std::move(store), "");
  });
}

absl::StatusOr<internal::CopyTarget> TargetAt(std::string_view location, const Context& context,
                                              bool sync) {
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace place, PlaceAt(location, context, sync));
  if (!sync) return internal::CopyTarget{place, place};
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace unsynced, PlaceAt(location, context, /*sync=*/false));
  return internal::CopyTarget{std::move(place), std::move(unsynced)};
}

}  // namespace

absl::StatusOr<View> Create(std::shared_ptr<Store> store, std::string_view path, IndexSpan shape,
                            const DataType& dtype, const CreateOptions& options,
                            const Context& context) {
  return NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(std::move(store), path));
    return internal::CreateZarrArray(place, shape, dtype, options, context);
  });
}

absl::StatusOr<View> Create(std::string_view location, IndexSpan shape, const DataType& dtype,
                            const CreateOptions& options, const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, PlaceAt(location, context, options.sync));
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

absl::StatusOr<Group> CreateGroup(std::string_view location, const GroupOptions& options,
                                  const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, PlaceAt(location, context, options.sync));
  return CreateGroup(place.store, "", options, context);
}

absl::StatusOr<View> Copy(const View& source, std::string_view location, const CopyOptions& options,
                          const Context& context) {
  return NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const auto target, TargetAt(location, context, options.target.sync));
    IXFORM_RETURN_IF_ERROR(internal::CheckLabelsInUse({&source, 1}, options));
    IXFORM_ASSIGN_OR_RETURN(const auto copy,
                            internal::ArrayCopy::Plan(source, target, options, context));
    IXFORM_RETURN_IF_ERROR(copy.Run(options.target.overwrite, [&](Index done) {
      if (options.progress) options.progress(done, copy.total_bytes());
    }));
    return copy.result();
  });
}

absl::StatusOr<Group> Copy(const Group& source, std::string_view location,
                           const CopyOptions& options, const Context& context) {
  return NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(const auto target, TargetAt(location, context, options.target.sync));
    return internal::CopyGroup(source, target, options, context);
  });
}

}  // namespace ixform
