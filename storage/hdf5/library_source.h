// Reads a dataset through H5Dread, for the types, filters and layouts that only libhdf5 knows.

#pragma once

#include <memory>

#include "ixform/storage/hdf5/stored_dataset.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

absl::StatusOr<std::shared_ptr<const Source>> MakeLibrarySource(const StoredDataset& dataset);

}  // namespace ixform::internal::hdf5
