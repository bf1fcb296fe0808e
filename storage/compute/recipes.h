// Makes computed views and joins again, by the steps that made them.

#pragma once

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// It is NotFound for any other kind.
absl::StatusOr<View> RemakeStep(const Recipe& recipe);

}  // namespace ixform::internal
