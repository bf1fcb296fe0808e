// Reads large expressions of several operands, one block of them all at a time.

#pragma once

#include "ixform/storage/view/computed_source.h"

namespace ixform::internal {

// Those of one shape that have an operand in common go through the same blocks.
absl::Status ReadExpressionsInBlocks(absl::Span<const ComputedSource::Request> requests);

}  // namespace ixform::internal
