// The median and the mode of blocks of elements, with TensorStore's values.

#pragma once

#include <cstddef>

#include "ixform/storage/data_type.h"

namespace ixform::internal {

// Chooses one element from each of `count` blocks, which are `step` elements apart. A block has the
// aligned elements at `offsets` from its start.
using BlockChoice = void (*)(const std::byte* values, IndexSpan offsets, Index step, Index count,
                             std::byte* out);

// They are null for a type that has none, as reals of 16 bits do.
BlockChoice FindMedian(const DataType& type);
BlockChoice FindMode(const DataType& type);

}  // namespace ixform::internal
