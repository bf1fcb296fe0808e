// Views with one element for each block of another's.

#pragma once

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

absl::StatusOr<View> RemakeDownsampled(const Recipe& recipe);

}  // namespace ixform::internal
