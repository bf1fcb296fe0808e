// Views over several arrays.

#pragma once

#include <vector>

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Concat, except that the result has the labels and attributes of `like`, if that is not null.
absl::StatusOr<View> Join(std::vector<View> views, const DimensionId& axis, const View* like);

absl::StatusOr<View> RemakeConcat(const Recipe& recipe);

}  // namespace ixform::internal
