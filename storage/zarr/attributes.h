// Changes the attributes of an array or a group.

#pragma once

#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

// Sets those that `changes` names, atomically, and returns them all.
absl::StatusOr<Json> UpdateZarrAttributes(const ZarrPlace& place, int version, const Json& changes,
                                          const Context& context);

}  // namespace ixform::internal
