// The loops of the elementwise functions, for the best instructions that the processor has.

#pragma once

#include <cstddef>

#include "ixform/storage/data_type.h"
#include "ixform/storage/ufunc.h"

namespace ixform::internal {

// Each operand has `count` aligned elements, and none overlaps `out`. It returns false only for a
// negative power of an integer.
using Kernel = bool (*)(const std::byte* const* operands, std::byte* out, Index count);

// For bool, integers, float32 and float64, and for kWhere any type of 1, 2, 4 or 8 bytes. Null if
// there is none.
Kernel FindRealKernel(Ufunc function, DataType::Kind kind, Index item_size);

}  // namespace ixform::internal
