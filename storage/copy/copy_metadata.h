// The metadata of a copy: what the options give, and otherwise what the source has.

#pragma once

#include "ixform/storage/create.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

// A size of chunks that divides the shards: the largest up to `most`, unless that is far smaller.
Index SizeToDivide(const ChunkSizes& shards, Index most);

absl::StatusOr<ZarrDocuments> ComposeCopy(const View& source, const CopyOptions& options,
                                          const Context& context);

}  // namespace ixform::internal
