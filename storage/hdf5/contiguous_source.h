// Reads a dataset without chunks, from its own file or from files of raw bytes.

#pragma once

#include <memory>

#include "ixform/storage/hdf5/stored_dataset.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

absl::StatusOr<std::shared_ptr<const Source>> MakeContiguousSource(const StoredDataset& dataset);

}  // namespace ixform::internal::hdf5
