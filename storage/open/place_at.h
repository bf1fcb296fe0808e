// Where a new array or group goes.

#pragma once

#include <string_view>

#include "ixform/storage/context.h"
#include "ixform/storage/zarr/place.h"

namespace ixform::internal {

absl::StatusOr<ZarrPlace> PlaceAt(std::string_view location, const Context& context, bool sync);

}  // namespace ixform::internal
