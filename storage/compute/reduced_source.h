// The source that reduces the elements of its member.

#pragma once

#include "ixform/storage/compute/spread.h"
#include "ixform/storage/element/reduction.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

absl::StatusOr<View> MakeReducedSource(const View& input, SourceInfo info, Recipe recipe,
                                       Reduction reduction, Gathering gathering);

}  // namespace ixform::internal
