// Reads and writes an array whose metadata others may change meanwhile. Neither takes the claim.

#pragma once

#include "ixform/storage/zarr/array.h"

namespace ixform::internal {

// It fails unless the metadata still gives the transfers' elements the same meaning. That costs no
// round trip before or after those of the chunks.
absl::Status GuardedRead(const ZarrArray& array, absl::Span<const Transfer> transfers,
                         const ChunkedSource::Progress& progress);

// If it succeeds, no replacement of the array overlapped it, and no value lies outside the shape.
absl::Status GuardedWrite(const ZarrArray& array, absl::Span<const Transfer> transfers);

}  // namespace ixform::internal
