// Views of operands, and views that only give another's elements a new description.

#pragma once

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A read-only view that shares the array.
absl::StatusOr<View> ConstantView(const Array& values);

// Converts as NumPy's assignment does. The number 0 is the zero of any type.
absl::StatusOr<Array> OperandAs(const Operand& operand, const DataType& dtype);

// A read-only view that `info` describes, to whose domain `values` broadcast by position.
absl::StatusOr<View> Constant(SourceInfo info, const Operand& values);

// A view of the elements of `view`, which has the shape and type in `info`. Writes reach them if
// `info` says so. By default the recipe holds the description.
View Relabel(const View& view, SourceInfo info, Recipe recipe = {});

}  // namespace ixform::internal
