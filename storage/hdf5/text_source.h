// Reads strings of variable length, and records that have some. The stored references are read as
// any other elements are, and only the selected ones are then looked up.

#pragma once

#include <memory>

#include "ixform/storage/hdf5/stored_dataset.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

// The type of the dataset's records in which each field of text is as wide as its longest value.
absl::StatusOr<DataType> MeasureTextFields(const StoredDataset& dataset);

absl::StatusOr<std::shared_ptr<const Source>> MakeTextSource(const StoredDataset& dataset);

}  // namespace ixform::internal::hdf5
