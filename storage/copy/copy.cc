#include "ixform/storage/copy/array_copy.h"
#include "ixform/storage/copy/group_copy.h"
#include "ixform/storage/create.h"
#include "ixform/storage/open/place_at.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::NoThrow;
using internal::PlaceAt;
using internal::ZarrPlace;

absl::StatusOr<internal::CopyTarget> TargetAt(std::string_view location, const Context& context,
                                              bool sync) {
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace place, PlaceAt(location, context, sync));
  if (!sync) return internal::CopyTarget{place, place};
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace unsynced, PlaceAt(location, context, /*sync=*/false));
  return internal::CopyTarget{std::move(place), std::move(unsynced)};
}

}  // namespace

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
