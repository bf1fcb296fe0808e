// What an OME-Zarr image says about its levels, which their own metadata does not.

#pragma once

#include "ixform/storage/view.h"

namespace ixform::internal {

// For a selection from a stored level that has no spacing: the same elements, with the names and
// the spacing of the image's axes. It reads the group above. Any other view stays as it is.
absl::StatusOr<View> WithAxesOfItsImage(const View& view);

}  // namespace ixform::internal
