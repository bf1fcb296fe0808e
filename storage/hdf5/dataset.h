// An HDF5 dataset as a source.

#pragma once

#include <string>

#include "ixform/storage/context.h"
#include "ixform/storage/view.h"

namespace ixform::internal::hdf5 {

// The view keeps no file open. Each read opens it again, so that no descriptor, lock or stale
// metadata outlives the read.
absl::StatusOr<View> OpenDataset(const std::string& file, const std::string& path,
                                 const Context& context);

}  // namespace ixform::internal::hdf5
