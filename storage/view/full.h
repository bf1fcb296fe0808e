// Views of operands, and views that only give another's elements a new description.

#pragma once

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A read-only view that shares the array.
absl::StatusOr<View> ConstantView(const Array& values);

// Converts as NumPy's assignment does. The number 0 is the zero of any type.
absl::StatusOr<Array> OperandAs(const Operand& operand, const DataType& dtype);

// A read-only view with this domain, which starts at 0. The array broadcasts by position.
absl::StatusOr<View> BroadcastArray(const Array& values, const IndexDomain& domain);

// A read-only view of the elements of `view`, which has the shape and type in `info`.
View Relabel(const View& view, SourceInfo info);

absl::StatusOr<View> RemakeRelabelled(const Recipe& recipe);

}  // namespace ixform::internal
