// Padding that repeats a view's own elements, and so must give way to them in a write.

#pragma once

#include <vector>

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// `padded` starts at 0, and has these widths, one for each dimension or one for all. In the result,
// an element that is written together with its halo gets its own value.
absl::StatusOr<View> WithHalo(const View& padded, const std::vector<PadWidth>& widths);

absl::StatusOr<View> RemakeHalo(const Recipe& recipe);

}  // namespace ixform::internal
