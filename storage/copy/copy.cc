#include "ixform/storage/copy/array_copy.h"
#include "ixform/storage/copy/group_copy.h"
#include "ixform/storage/create.h"
#include "ixform/storage/open/place_at.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::CopyTarget;

absl::StatusOr<View> CopyTo(const View& source, const CopyTarget& target,
                            const CopyOptions& options, const Context& context) {
  IXFORM_RETURN_IF_ERROR(internal::CheckLabelsInUse({&source, 1}, options));
  IXFORM_ASSIGN_OR_RETURN(const auto copy,
                          internal::ArrayCopy::Plan(source, target, options, context));
  IXFORM_RETURN_IF_ERROR(copy.Run(options.target.overwrite, [&](Index done) {
    if (options.progress) options.progress(done, copy.total_bytes());
  }));
  return copy.Open(options.target.sync);
}

absl::StatusOr<Group> CopyTo(const Group& source, const CopyTarget& target,
                             const CopyOptions& options, const Context& context) {
  return internal::CopyGroup(source, target, options, context);
}

template <typename Copied>
absl::StatusOr<Copied> TryCopy(const Copied& source, const absl::StatusOr<CopyTarget>& target,
                               const CopyOptions& options, const Context& context) {
  IXFORM_RETURN_IF_ERROR(target.status());
  return internal::NoThrow([&] { return CopyTo(source, *target, options, context); });
}

}  // namespace

absl::StatusOr<CopyTarget> CopyTarget::At(std::string_view location, const Context& context,
                                          bool sync) {
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace place, PlaceAt(location, context, sync));
  if (!sync) return CopyTarget{place, place};
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace unsynced, PlaceAt(location, context, /*sync=*/false));
  return CopyTarget{std::move(place), std::move(unsynced)};
}

absl::StatusOr<CopyTarget> CopyTarget::In(std::shared_ptr<Store> store, std::string_view path) {
  IXFORM_ASSIGN_OR_RETURN(const ZarrPlace place, ZarrPlace::At(std::move(store), path));
  return CopyTarget{place, place};
}

absl::StatusOr<View> Copy(const View& source, const Location& location, const CopyOptions& options,
                          const Context& context) {
  return TryCopy(source, CopyTarget::At(location.text(), context, options.target.sync), options,
                 context);
}

absl::StatusOr<View> Copy(const View& source, std::shared_ptr<Store> store, std::string_view path,
                          const CopyOptions& options, const Context& context) {
  return TryCopy(source, CopyTarget::In(std::move(store), path), options, context);
}

absl::StatusOr<Group> Copy(const Group& source, const Location& location,
                           const CopyOptions& options, const Context& context) {
  return TryCopy(source, CopyTarget::At(location.text(), context, options.target.sync), options,
                 context);
}

absl::StatusOr<Group> Copy(const Group& source, std::shared_ptr<Store> store, std::string_view path,
                           const CopyOptions& options, const Context& context) {
  return TryCopy(source, CopyTarget::In(std::move(store), path), options, context);
}

}  // namespace ixform
