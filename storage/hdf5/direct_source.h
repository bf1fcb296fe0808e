// Reads a dataset whose stored bytes ixform can decode. The library only finds the chunks:
// fetching, decoding and copying happen outside its lock.

#pragma once

#include <memory>

#include "ixform/storage/hdf5/stored_dataset.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

absl::StatusOr<std::shared_ptr<const Source>> MakeDirectSource(const StoredDataset& dataset);

}  // namespace ixform::internal::hdf5
