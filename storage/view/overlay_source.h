// Makes a mosaic again. Its members are the tiles, and then a view of what the gaps hold.

#pragma once

#include "ixform/storage/recipe.h"

namespace ixform::internal {

// It may throw, as nlohmann_json does.
absl::StatusOr<View> RemakeOverlay(const Recipe& recipe);

}  // namespace ixform::internal
