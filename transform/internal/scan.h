// The vectorised loops that take in an index array.
//
// The compiler vectorises them, for AVX2 too where the processor has it, so that this layer needs
// no vector library.

#pragma once

#include "ixform/transform/index.h"
#include "ixform/transform/internal/sequence.h"

namespace ixform::internal {

// The length of the longest prefix that is values[0], values[0] + step, ... `count` is positive.
Index MeasureRun(const Index* values, Index count, Index step);

// Adds the values, and the order of each neighbouring pair, to `summary`.
void Summarize(const Index* values, Index count, Summary& summary);

}  // namespace ixform::internal
