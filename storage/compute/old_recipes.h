// The recipes in the pickles of earlier releases.

#pragma once

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

absl::StatusOr<View> RemakeOldConverted(const Recipe& recipe);
absl::StatusOr<View> RemakeOldDownsampled(const Recipe& recipe);
absl::StatusOr<View> RemakeOldRelabelled(const Recipe& recipe);

// It lists where each member starts, and may have none.
absl::StatusOr<View> RemakeOldConcat(const Recipe& recipe);

}  // namespace ixform::internal
