// Encodes a chunk that reaches past the edge of its array.

#pragma once

#include <string>

#include "ixform/storage/chunked/chunk_format.h"

namespace ixform::internal {

// Like EncodeChunk, for a chunk of which only the shape `inside` is in the array. The rest holds
// the fill value, which a filter may be unable to store. It then gets the nearest value inside.
absl::StatusOr<std::string> EncodeEdgeChunk(const ChunkFormat& format, IndexSpan inside,
                                            MutableBytes elements);

}  // namespace ixform::internal
