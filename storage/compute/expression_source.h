// The source that runs a program on its members' elements.

#pragma once

#include <memory>
#include <vector>

#include "ixform/storage/compute/program.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// The inputs have the domain in `info`.
absl::StatusOr<View> MakeExpressionView(std::shared_ptr<const Program> program,
                                        std::vector<View> inputs, SourceInfo info, Recipe recipe);

}  // namespace ixform::internal
