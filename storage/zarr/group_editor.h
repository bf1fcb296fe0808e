// Changes a Zarr group.

#pragma once

#include <memory>

#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

std::shared_ptr<const GroupEditor> MakeGroupEditor(ZarrPlace place, int version, Context context,
                                                   const OpenOptions& options);

// Opens what must be a group.
absl::StatusOr<Group> OpenZarrGroup(const ZarrPlace& place, const Context& context,
                                    const OpenOptions& options);

// Refuses a name that cannot be that of a member.
absl::Status CheckMemberName(std::string_view name);

}  // namespace ixform::internal
