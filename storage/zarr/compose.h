// Writes the metadata of a new array.

#pragma once

#include "ixform/storage/context.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

// Writes strictly to the specification, and refuses an array that could not be opened again, or
// that has a chunk which could not be encoded.
absl::StatusOr<ZarrDocuments> ComposeZarrDocuments(IndexSpan shape, const DataType& dtype,
                                                   const CreateOptions& options,
                                                   const Context& context);

}  // namespace ixform::internal
